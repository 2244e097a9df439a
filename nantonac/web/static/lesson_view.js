// Displays lesson steps in a shadow root, on the Learn page, a student's phone or the projector.
// The server renders a step from the controls' values, which localStorage holds.
const LESSON_RETRY_DELAY_MS = 1000;
const LESSON_TIMEOUT_MS = 5000;

class LessonView {
  // `onStepLink(stepId)` handles a click on a link to another step. The owner sets `language` and `errorText`.
  constructor(shadowRoot, storageKey, onStepLink) {
    Object.assign(this, { storageKey, onStepLink, values: {}, requestCount: 0 });
    const createChild = (tagName, className) => shadowRoot.appendChild(Object.assign(document.createElement(tagName), { className }));
    this.errorElement = createChild("p", "down");
    this.errorElement.setAttribute("role", "alert");
    this.root = createChild("div", "view");
    this.root.onclick = (event) => this.handleClick(event);
    this.liveRegion = createChild("p", "unseen");
    this.liveRegion.setAttribute("role", "status");
  }

  // Creates a shadow root in `host`, with the styles of the document's #lesson-styles template.
  static attachTo(host, storageKey, errorText, onStepLink) {
    host.toggleAttribute("data-dark", matchMedia("(prefers-color-scheme: dark)").matches);
    host.attachShadow({ mode: "open" }).append(document.querySelector("#lesson-styles").content.cloneNode(true));
    return Object.assign(new LessonView(host.shadowRoot, storageKey, onStepLink), { errorText, language: document.documentElement.lang });
  }

  // Reads the stored values first, because another tab may have changed them.
  updateValues(changes) {
    try {
      this.values = { ...this.values, ...JSON.parse(localStorage.getItem(this.storageKey)), ...changes };
      if (changes) localStorage.setItem(this.storageKey, JSON.stringify(this.values));
    } catch {
      Object.assign(this.values, changes); // localStorage is blocked or full.
    }
  }

  handleClick(event) {
    const control = event.target.closest("[data-action]");
    // With a modifier key, a step's link opens in a new tab or window (the browser's default).
    if (!control || (control.href && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
    event.preventDefault();
    const [name, value] = control.dataset.action.split("=");
    if (name === "step") this.onStepLink(value);
    else this.showStep(this.stepId, { [name]: value });
  }

  // Retries until the server responds, the view is removed or a later call supersedes this one.
  async showStep(stepId, changes) {
    const requestNumber = ++this.requestCount;
    const isCurrent = () => requestNumber === this.requestCount && this.root.isConnected;
    this.stepId = stepId;
    this.updateValues(changes);
    const controller = new AbortController();
    setTimeout(() => controller.abort(), LESSON_TIMEOUT_MS);
    const html = await fetch(`lesson-step?${new URLSearchParams({ ...this.values, step: stepId, language: this.language })}`, { signal: controller.signal })
      .then((response) => (response.ok ? response.text() : null))
      .catch(() => null);
    if (!isCurrent()) return;
    this.errorElement.textContent = html ? "" : this.errorText;
    if (html) this.renderStep(html);
    else setTimeout(() => isCurrent() && this.showStep(stepId), LESSON_RETRY_DELAY_MS);
  }

  // Within a step, preserves the keyboard focus and the formula's open state.
  renderStep(html) {
    const { root } = this;
    const previousTitle = root.querySelector("h2")?.textContent;
    const focusedId = root.getRootNode().activeElement?.id;
    const isFormulaOpen = root.querySelector("details")?.open;
    root.innerHTML = html; // Escaped by the server.
    const heading = root.querySelector("h2");
    if (previousTitle === heading.textContent) {
      if (isFormulaOpen) root.querySelector("details").open = true;
      if (focusedId) root.querySelector(`#${focusedId}`)?.focus({ preventScroll: true });
      this.liveRegion.textContent = root.querySelector(".result").textContent;
    } else if (previousTitle) {
      this.liveRegion.textContent = "";
      heading.focus({ preventScroll: true });
      (root.getRootNode().host.closest("[data-testid=stMain]") ?? window).scrollTo(0, 0);
    }
  }
}
