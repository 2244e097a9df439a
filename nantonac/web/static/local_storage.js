// Mirrors server state to localStorage, and sends it back if the server's copy is missing or older.
const abortControllersByParent = new WeakMap();

function getRevision(json) {
  try {
    return JSON.parse(json).revised ?? 0;
  } catch {
    return 0;
  }
}

function readStoredValue(storageKey) {
  try {
    return localStorage.getItem(storageKey) ?? "";
  } catch {
    return "";
  }
}

function writeStoredValue(storageKey, value) {
  try {
    localStorage.setItem(storageKey, value);
  } catch {
    // localStorage is blocked or full, so the state lasts only as long as the tab.
  }
}

// sessionStorage lasts as long as the tab, so it outlives the upload, which a reload discards.
function syncUploadName(name) {
  try {
    if (name !== null) sessionStorage.setItem("nantonac:upload", name);
    return sessionStorage.getItem("nantonac:upload") ?? "";
  } catch {
    return "";
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const storageKey = `nantonac:${data.storageKey}`;
  const uploadName = encodeURIComponent(syncUploadName(data.uploadName));
  // With the "=" separator, an empty value is distinct from the absence of an event.
  const sendStoredValue = () => setTriggerValue("event", `${uploadName}=${readStoredValue(storageKey)}`);
  const isServerStale = () => data.value === null || getRevision(readStoredValue(storageKey)) > getRevision(data.value);
  if (isServerStale()) sendStoredValue();
  else writeStoredValue(storageKey, data.value);

  abortControllersByParent.get(parentElement)?.abort();
  const abortController = new AbortController();
  abortControllersByParent.set(parentElement, abortController);
  const { signal } = abortController;

  // Sync another tab's changes immediately, or the next click in this tab would overwrite them.
  const syncIfStale = () => isServerStale() && sendStoredValue();
  addEventListener("storage", ({ key }) => key === storageKey && syncIfStale(), { signal });
  document.addEventListener("visibilitychange", syncIfStale, { signal });

  // Restore the state on reconnect: the session may have expired, and recreating it would consume a click.
  const app = document.querySelector(".stApp");
  const connectionObserver = new MutationObserver(() => {
    if (app.dataset.testConnectionState === "CONNECTED") sendStoredValue();
  });
  connectionObserver.observe(app, { attributeFilter: ["data-test-connection-state"] });
  signal.onabort = () => connectionObserver.disconnect();
  return () => abortController.abort();
}
