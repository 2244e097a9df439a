// The language switch, and adjustments to Streamlit's own interface on every page.
const CONNECTION_NOTICE_DELAY_MS = 1500;
const LANGUAGE_COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600;

export default function ({ data, parentElement, setTriggerValue }) {
  syncTheme(parentElement);
  if (!window.shellTexts) installShell();
  window.shellTexts = data.texts;
  document.documentElement.lang = data.pageLanguage;
  document.documentElement.style.setProperty("--menu-label", JSON.stringify(data.texts.menu));

  const select = parentElement.querySelector("select") ?? parentElement.appendChild(document.createElement("select"));
  if (!select.length) select.append(...data.languages.map(([tag, name]) => Object.assign(new Option(name, tag), { lang: tag, translate: false })));
  select.hidden = !data.hasSwitch;
  select.value = data.language;
  select.setAttribute("aria-label", data.texts.language);
  select.onchange = () => {
    document.cookie = `${data.cookie}=${select.value}; path=/; samesite=lax; max-age=${LANGUAGE_COOKIE_MAX_AGE_SECONDS}`;
    setTriggerValue("event", select.value);
  };
}

function installShell() {
  const app = document.querySelector(".stApp");

  // On a phone the menu covers the page, and Streamlit leaves it open after a navigation.
  document.addEventListener("click", ({ target }) => {
    if (!target.closest("[data-testid=stSidebarNavLink]")) return;
    setTimeout(() => document.querySelector("[data-testid=stSidebarCollapseButton] button[aria-expanded=true]")?.click());
  });

  // Streamlit's connection dialog addresses developers and blocks the page, so a notice replaces it.
  const dialogObserver = new MutationObserver(() => {
    for (const dialog of document.querySelectorAll("[role=dialog]")) {
      if (dialog.querySelector("h2")?.textContent === "Connection error") dialog.querySelector("[aria-label=Close]").click();
    }
  });
  const notice = document.body.appendChild(document.createElement("p"));
  notice.className = "connection-notice";
  notice.setAttribute("role", "status");
  let noticeTimer = null;

  new MutationObserver(() => {
    const state = app.dataset.testConnectionState;
    if (state === "CONNECTED") {
      dialogObserver.disconnect();
      clearTimeout(noticeTimer);
      [noticeTimer, notice.textContent] = [null, ""];
      return;
    }
    dialogObserver.observe(document.body, { childList: true, subtree: true });
    if (state === "DISCONNECTED_FOREVER") {
      clearTimeout(noticeTimer);
      notice.textContent = window.shellTexts.disconnected;
    } else {
      noticeTimer ??= setTimeout(() => {
        notice.textContent = window.shellTexts.reconnecting;
      }, CONNECTION_NOTICE_DELAY_MS);
    }
  }).observe(app, { attributeFilter: ["data-test-connection-state"] });
}
