// A modal dialog of server-rendered HTML. It answers `window.dialogRequest`, which view.js sets.
const RETRY_INTERVAL_MS = 1000;
let retryTimer = null;
let sendEvent;

// A rerun can discard an event, so the request is repeated until it is answered.
function sendRequest() {
  clearTimeout(retryTimer);
  retryTimer = null;
  if (!window.dialogRequest?.host.isConnected) return;
  sendEvent("event", window.dialogRequest.id);
  retryTimer = setTimeout(sendRequest, RETRY_INTERVAL_MS);
}

function createDialog(parentElement) {
  const dialog = parentElement.appendChild(document.createElement("dialog"));
  dialog.innerHTML = '<div><header><h2 id="title"></h2><button>×</button></header><div class="view"></div></div>';
  dialog.showModal ??= () => dialog.setAttribute("open", ""); // Before iOS 15.4.
  dialog.close ??= () => dialog.removeAttribute("open");
  dialog.setAttribute("aria-labelledby", "title");
  dialog.onclick = ({ target, detail }) => {
    // The second click of a double click on the opener lands on the backdrop.
    if (target.matches("header button") || (target === dialog && detail < 2)) dialog.close();
  };
  return dialog;
}

export default function ({ data, parentElement, setTriggerValue }) {
  syncTheme(parentElement);
  const dialog = parentElement.querySelector("dialog") ?? createDialog(parentElement);
  dialog.querySelector("h2").textContent = data.title;
  dialog.querySelector("header button").setAttribute("aria-label", data.closeLabel);
  sendEvent = setTriggerValue;
  window.sendDialogRequest = sendRequest;
  if (data.response && data.response.request === window.dialogRequest?.id) {
    window.dialogRequest = null;
    dialog.querySelector(".view").innerHTML = data.response.html;
    if (!data.response.html) dialog.close();
    else if (!dialog.open) dialog.showModal();
  } else if (retryTimer === null) sendRequest(); // For a click before this component was mounted.
}
