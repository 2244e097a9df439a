// Renders server-escaped HTML and reports clicks on elements that have a `data-action` attribute.
const NAVIGATION_TIMEOUT_MS = 3000;
const renderedHtmlByRoot = new WeakMap();

export default function ({ data, parentElement, setTriggerValue }) {
  syncTheme(parentElement);
  let root = parentElement.querySelector(".view");
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"));
    root.className = "view";
  }
  // Skip unchanged HTML, to preserve keyboard focus.
  if (renderedHtmlByRoot.get(root) !== data) root.innerHTML = data;
  renderedHtmlByRoot.set(root, data);
  root.onclick = (event) => {
    const button = event.target.closest("[data-action]");
    if (!button || isNavigationPending()) return;
    if (button.matches("[data-navigates]")) window.pendingNavigation = { button, startTime: Date.now() };
    if (button.matches("[aria-haspopup=dialog]")) requestDialog(button);
    else setTriggerValue("event", button.dataset.action);
  };
}

// dialog.js sends the request and displays the response.
function requestDialog(button) {
  button.focus({ preventScroll: true }); // Safari does not, and closing a dialog restores the focus.
  window.dialogRequest = { id: `${button.dataset.action}#${Date.now()}`, host: button.getRootNode().host };
  window.sendDialogRequest?.();
}

// A click during a navigation would rerun the current page and cancel the navigation.
function isNavigationPending() {
  const navigation = window.pendingNavigation;
  return navigation?.button.isConnected && Date.now() - navigation.startTime < NAVIGATION_TIMEOUT_MS;
}
