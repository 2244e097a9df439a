// Component for ranking items (by mouse, touch or keyboard) or rating them. Never parses text as HTML.
const Sortable = module.exports; // components.py prepends SortableJS and drafts.js.
const RESPONSE_TIMEOUT_MS = 6000;
const TOUCH_DRAG_DELAY_MS = 180;
const DOUBLE_TAP_MS = 400; // Also used by survey.js.
const SWAP_GUARD_MS = 600;
const answerListsByParent = new WeakMap();

export default function (component) {
  const { parentElement, data } = component;
  syncTheme(parentElement);
  // On iOS, SortableJS sums scroll offsets over all ancestors. A ShadowRoot has none, which yields NaN.
  Object.assign(parentElement, { scrollLeft: 0, scrollTop: 0 });
  let list = answerListsByParent.get(parentElement);
  // The texts differ after a change of language.
  if (list?.draftId !== data.draft || list.texts.submit !== data.texts.submit) {
    list?.remove();
    list = new AnswerList(parentElement, data);
    answerListsByParent.set(parentElement, list);
  }
  list.updateData(data, (event) => component.setTriggerValue("event", event));
  return () => {
    list.remove();
    answerListsByParent.delete(parentElement);
  };
}

function appendElement(parent, tagName, className, text) {
  const element = parent.appendChild(document.createElement(tagName));
  if (className) element.className = className;
  if (text !== undefined) element.textContent = text;
  if (tagName === "button") element.type = "button";
  return element;
}

const formatTemplate = (template, values) => template.replace(/\{(\w+)\}/g, (match, name) => values[name] ?? match);

class AnswerList {
  constructor(parent, data) {
    this.draftId = data.draft;
    this.storageKey = data.key && getDraftStorageKey(data.key);
    this.isRanking = data.kind === "sort";
    this.draft = this.readDraft();
    this.rowsById = new Map();
    this.lastActivityTime = Date.now();

    this.root = appendElement(parent, "div", `answers ${data.kind}`);
    this.root.classList.toggle("text-labels", data.steps.some((option) => option.label.length > 3));
    this.handleResize = () => this.updateScaleLayout();
    addEventListener("resize", this.handleResize);
    this.topLabel = appendElement(this.root, "p", "scale-label");
    this.keyboardHint = appendElement(this.root, "p", data.swappable ? "hint persistent" : "hint");
    this.keyboardHint.id = "hint";
    this.listElement = appendElement(this.root, "ol");
    this.bottomLabel = appendElement(this.root, "p", "scale-label");
    const footer = appendElement(this.root, "div", "footer");
    this.messageElement = appendElement(footer, "p", "message");
    this.messageElement.setAttribute("role", "alert");
    this.submitButton = appendElement(footer, "button", "primary");
    this.submitButton.onclick = () => this.submitAnswer();
    this.liveRegion = appendElement(this.root, "p", "unseen");
    this.liveRegion.ariaLive = "polite";
    if (this.isRanking) this.enableDragging();
  }

  remove() {
    clearTimeout(this.responseTimer);
    removeEventListener("resize", this.handleResize);
    if (this.sortable?.el) this.sortable.destroy();
    this.root.remove();
  }

  readDraft() {
    const emptyDraft = { id: this.draftId, order: [], ratings: [], moves: 0, seconds: 0 };
    const storedDraft = readStoredDraft(this.storageKey);
    return storedDraft?.id === this.draftId ? { ...emptyDraft, ...storedDraft } : emptyDraft;
  }

  updateData(data, sendEvent) {
    const hasNewResponse = this.data?.replies !== data.replies;
    [this.data, this.sendEvent, this.texts] = [data, sendEvent, data.texts];
    const itemsById = new Map(data.items.map((item) => [item.id, item]));
    // A replacement item takes the index of the item that was removed.
    const addedIds = [...itemsById.keys()].filter((id) => !this.draft.order.includes(id));
    const updatedIds = this.draft.order.map((id) => (itemsById.has(id) ? id : addedIds.shift()));
    const order = [...updatedIds.filter((id) => id !== undefined), ...addedIds];
    const focusedIndex = this.draft.order.findIndex((id) => this.rowsById.get(id)?.matches(":focus-within"));
    if (order.length !== this.rowsById.size || order.some((id) => !this.rowsById.has(id))) {
      this.draft.order = order;
      if (this.swapGuard) this.swapGuard.time = Date.now();
      this.listElement.replaceChildren();
      this.rowsById = new Map(order.map((id, rowIndex) => [id, this.addRow(itemsById.get(id), rowIndex)]));
      this.rowsById.get(order[Math.min(focusedIndex, order.length - 1)])?.querySelector(".swap")?.focus();
      this.updateScaleLayout();
      saveDraft(this);
    }
    this.showUndoPrompt(data.lastSwap);
    const { best, worst, keyboard } = this.texts;
    const scaleLegend = `${data.steps[0]?.label} = ${worst} · ${data.steps[data.steps.length - 1]?.label} = ${best}`;
    this.topLabel.textContent = this.isRanking ? `▲ ${best}` : best || worst ? scaleLegend : "";
    this.bottomLabel.textContent = this.isRanking ? `▼ ${worst}` : "";
    this.keyboardHint.textContent = this.isRanking ? keyboard : "";
    if (hasNewResponse) this.resetSubmitState(data.problem);
  }

  showUndoPrompt(swap) {
    const parent = this.rowsById.get(swap?.added) ?? this.root.querySelector(".footer");
    if (this.undoPrompt?.parentNode === parent && this.undoPrompt.firstChild.data === swap?.text) return;
    this.undoPrompt?.remove();
    if (!swap) return;
    this.undoPrompt = appendElement(parent, "p", "undo-prompt", swap.text);
    this.liveRegion.textContent = swap.text;
    const button = appendElement(this.undoPrompt, "button", "undo", this.texts.undo);
    button.onclick = (event) => this.sendSwapEvent({ undo: true }, event);
  }

  // The second tap of a double tap lands on whatever has replaced the first tap's target, so it is ignored.
  sendSwapEvent(payload, { clientY, detail }) {
    const [guard, time] = [this.swapGuard, Date.now()];
    if (detail && guard && time - guard.time < SWAP_GUARD_MS && Math.abs(clientY - guard.clientY) < 40) return;
    this.swapGuard = { time, clientY };
    this.sendEvent(payload);
  }

  // Switches to a vertical layout if the rating options do not fit on one line.
  updateScaleLayout() {
    this.root.classList.remove("stacked");
    const labels = [...this.listElement.querySelectorAll("li:first-child label:not(.skip)")];
    this.root.classList.toggle("stacked", labels.some((label) => label.offsetTop !== labels[0].offsetTop));
  }

  addRow(item, rowIndex) {
    const row = appendElement(this.listElement, "li");
    row.dataset.id = item.id;
    if (item.picture) this.addPicture(row, item);
    const textColumn = appendElement(row, "div", "words");
    const title = appendElement(textColumn, "div");
    appendElement(title, "b", "name", item.name).dir = "auto";
    title.append(" ");
    appendElement(title, "span", "aliases", item.also);
    if (item.description) appendElement(textColumn, "div", "description", item.description).dir = "auto";
    if (!this.isRanking) this.addScale(row, item, rowIndex);
    if (this.data.swappable) {
      const swapButton = appendElement(row, "button", "swap", this.texts.swap);
      swapButton.ariaLabel = `${this.texts.swap}: ${item.name}`;
      swapButton.onclick = (event) => this.sendSwapEvent({ swap: item.id }, event);
    }
    if (this.isRanking) this.addHandle(row, item);
    return row;
  }

  addPicture(row, item) {
    const addImage = (parent) => Object.assign(appendElement(parent, "img"), { src: item.picture, alt: "", draggable: false });
    if (!this.texts.enlarge || item.picture.startsWith("data:image/svg")) return addImage(row);
    const button = appendElement(row, "button", "enlarge");
    button.ariaLabel = formatTemplate(this.texts.enlarge, { name: item.name });
    addImage(button);
    button.onclick = () => {
      const dialog = appendElement(this.root, "dialog");
      if (!dialog.showModal) return dialog.remove(); // Before iOS 15.4.
      dialog.ariaLabel = item.name;
      addImage(dialog);
      appendElement(dialog, "b", "", item.name).dir = "auto";
      appendElement(dialog, "button", "secondary", this.texts.close);
      dialog.onclick = () => dialog.close();
      dialog.onclose = () => dialog.remove();
      dialog.showModal();
    };
  }

  addHandle(row, item) {
    const handle = appendElement(row, "button", "handle");
    handle.ariaLabel = item.name;
    handle.setAttribute("aria-describedby", "hint");
    // The hint stays visible, because hiding it on a mouse press would move the pressed button.
    handle.onkeyup = () => this.keyboardHint.classList.add("revealed");
    let pickupIndex;
    handle.onkeydown = (event) => {
      const rows = [...this.listElement.children];
      const sourceIndex = rows.indexOf(row);
      // Arrow keys always move the row. Space only records the index that Escape restores.
      if (event.key === " " && this.texts.picked) {
        event.preventDefault();
        pickupIndex = pickupIndex === undefined ? sourceIndex : undefined;
        return this.announcePosition(pickupIndex === undefined ? this.texts.dropped : this.texts.picked, row);
      }
      const indexByKey = { ArrowUp: sourceIndex - 1, ArrowDown: sourceIndex + 1, Home: 0, End: rows.length - 1 };
      const targetIndex = event.key === "Escape" ? pickupIndex : indexByKey[event.key];
      if (targetIndex === undefined) return;
      event.preventDefault();
      if (rows[targetIndex] && targetIndex !== sourceIndex) {
        rows[targetIndex][targetIndex < sourceIndex ? "before" : "after"](row);
        handle.focus();
        this.handleRowMove(row);
      }
      if (event.key === "Escape") {
        pickupIndex = undefined;
        this.announcePosition(this.texts.cancelled, row);
      }
    };
  }

  addScale(row, item, rowIndex) {
    const scale = appendElement(row, "div", "scale");
    scale.setAttribute("role", "radiogroup");
    scale.ariaLabel = item.name;
    for (const option of this.data.steps) {
      const label = appendElement(scale, "label", option.value === null ? "skip" : "");
      const input = Object.assign(appendElement(label, "input"), { type: "radio", name: `item-${rowIndex}` });
      appendElement(label, "span", "", option.label).dir = "auto";
      input.checked = new Map(this.draft.ratings).get(item.id) === option.value;
      input.onchange = () => {
        this.draft.ratings = [...new Map(this.draft.ratings).set(item.id, option.value)];
        row.classList.remove("missing");
        this.recordEdit();
      };
    }
  }

  enableDragging() {
    const setHeaderInert = (isInert) => document.querySelector("[data-testid=stHeader]")?.toggleAttribute("inert", isInert);
    const sortable = new Sortable(this.listElement, {
      animation: 150,
      forceFallback: true,
      fallbackTolerance: 3,
      filter: ".swap, .undo",
      preventOnFilter: false,
      // A touch starts a drag only after a delay, so that a swipe still scrolls the page.
      delay: TOUCH_DRAG_DELAY_MS,
      delayOnTouchOnly: true,
      touchStartThreshold: 6,
      scrollSensitivity: 90,
      // SortableJS scrolls and reorders by the element under the pointer, which must not be the page's header.
      onStart: () => setHeaderInert(true),
      onEnd: (event) => {
        setHeaderInert(false);
        this.handleRowDrop(event);
      },
    });
    // A drag from the handle starts without the delay.
    const setDelay = (event) => sortable.option("delay", event.target.closest(".handle") ? 0 : TOUCH_DRAG_DELAY_MS);
    this.listElement.addEventListener("pointerdown", setDelay, { capture: true });
    this.sortable = sortable;
  }

  // A row that is dropped above or below the list goes to that end of it.
  handleRowDrop({ item: row, originalEvent }) {
    const { clientY } = originalEvent?.changedTouches?.[0] ?? originalEvent ?? {};
    const { top, bottom } = this.listElement.getBoundingClientRect();
    if (!originalEvent?.type.endsWith("cancel")) {
      if (clientY < top) this.listElement.prepend(row);
      if (clientY > bottom) this.listElement.append(row);
    }
    if (this.listElement.children[this.draft.order.indexOf(row.dataset.id)] !== row) this.handleRowMove(row);
  }

  handleRowMove(row) {
    const rows = [...this.listElement.querySelectorAll("li:not(.sortable-fallback)")];
    this.draft.order = rows.map(({ dataset }) => dataset.id);
    this.announcePosition(this.texts.moved, row);
    this.recordEdit();
  }

  announcePosition(template, row) {
    const { order } = this.draft;
    const name = row.querySelector(".name").textContent;
    const values = { name, position: order.indexOf(row.dataset.id) + 1, count: order.length };
    this.liveRegion.textContent = formatTemplate(template, values);
  }

  recordEdit() {
    this.draft.moves += 1;
    saveDraft(this);
    if (!this.isSubmitting) this.resetSubmitState("");
  }

  // Re-enables the submit button and displays `message`, which may be empty.
  resetSubmitState(message, buttonLabel = this.texts.submit) {
    clearTimeout(this.responseTimer);
    this.isSubmitting = false;
    this.confirmationPromptTime = null;
    if (this.messageElement.nextSibling !== this.submitButton) this.submitButton.before(this.messageElement);
    this.messageElement.textContent = message;
    this.submitButton.textContent = buttonLabel;
    this.submitButton.ariaDisabled = "false";
  }

  submitAnswer() {
    if (this.isSubmitting) return;
    saveDraft(this);
    const { order, moves } = this.draft;
    const ratings = new Map(this.draft.ratings.filter(([id]) => order.includes(id))); // The draft keeps the others for an undo.
    const unratedIds = this.isRanking ? [] : order.filter((id) => !ratings.has(id));
    if (unratedIds.length) {
      unratedIds.forEach((id) => this.rowsById.get(id).classList.add("missing"));
      this.resetSubmitState(formatTemplate(this.texts.unrated, { count: unratedIds.length }));
      const row = this.rowsById.get(unratedIds[0]);
      row.append(this.messageElement);
      row.querySelector("input").focus({ preventScroll: true });
      return row.scrollIntoView({ block: "center" });
    }
    if (this.isRanking && !moves && !this.draft.confirmed) {
      // An unchanged order requires confirmation. The second tap of a double tap does not count.
      if (!this.confirmationPromptTime) {
        this.resetSubmitState(this.texts.untouched, this.texts.confirm);
        this.confirmationPromptTime = Date.now();
      }
      if (Date.now() - this.confirmationPromptTime < DOUBLE_TAP_MS) return;
      this.draft.confirmed = true;
    }
    this.resetSubmitState("", this.texts.sending);
    this.isSubmitting = true;
    this.submitButton.ariaDisabled = "true";
    // An event sent while offline is dropped silently, so prompt for a retry after the timeout.
    this.responseTimer = setTimeout(() => this.resetSubmitState(this.texts.retry), RESPONSE_TIMEOUT_MS);
    const answer = this.isRanking ? { order } : { ratings: Object.fromEntries(ratings) };
    this.sendEvent({ ...answer, moves });
  }
}
