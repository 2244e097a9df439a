// Polls a room while the phone has no step to answer, and follows the teacher's slide. Shares the scope of survey.js.
const POLL_INTERVAL_MS = 1000;
const POLL_TIMEOUT_MS = 5000;
const STEP_SLIDE_PREFIX = "learn-";

let teacherSlide = "";
let lessonPanel = null;
let lessonView = null;

const getTeacherStep = () => (teacherSlide.startsWith(STEP_SLIDE_PREFIX) ? teacherSlide.slice(STEP_SLIDE_PREFIX.length) : null);

// Displays a lesson step in place of the student's own screen, or that screen if `stepId` is null.
function showLessonStep(stepId) {
  if (stepId !== null && !lessonPanel) {
    const { back, error } = mainElement.querySelector(".student").dataset;
    mainElement.after((lessonPanel = document.createElement("section")));
    lessonPanel.id = "lesson-panel";
    appendElement(lessonPanel, "button", "secondary", back).onclick = () => showLessonStep(null);
    const host = Object.assign(appendElement(lessonPanel, "div"), { id: "lesson" });
    lessonView = LessonView.attachTo(host, "nantonac:lesson", error, showLessonStep);
  }
  if (stepId === null && !mainElement.hidden) return;
  mainElement.hidden = stepId !== null;
  lessonPanel.hidden = stepId === null;
  noteElement.textContent = "";
  if (stepId !== null) lessonView.showStep(stepId);
  scrollTo(0, 0);
}

// Acts only when the slide changes, so that a student can browse in between.
function followSlide(slide) {
  if (!slide || slide === teacherSlide) return;
  teacherSlide = slide;
  showLessonStep(getTeacherStep());
  if (slide === "map") mainElement.querySelector("#own-map")?.scrollIntoView();
  if (slide === "twins") scrollTo(0, 0);
}

async function fetchStatus(url) {
  try {
    const response = await fetch(url, { signal: createTimeoutSignal(POLL_TIMEOUT_MS) });
    return response.ok ? { statusToken: await response.text(), slide: response.headers.get("Room-Slide") } : {};
  } catch {
    return {};
  }
}

// Returns the status token that the screen now reflects, or null on failure, so that the next poll retries.
async function syncScreen(statusToken) {
  const container = mainElement.querySelector("#suggestions");
  if (container) {
    const response = await postRequest({ action: "suggest" });
    if (!response) return null;
    container.innerHTML = response.extra ?? "";
    // The response may come from another server process, whose results are not ready yet.
    return container.querySelector("[data-pulse]")?.dataset.pulse ?? statusToken;
  }
  await dispatchAction({ action: "look" }, () => (statusToken = null));
  return statusToken;
}

async function pollRoomStatus() {
  const screen = currentScreen;
  if (screen.follow && !currentStep && !document.hidden) {
    const { statusToken, slide } = await fetchStatus(screen.follow);
    const shouldSync = statusToken && statusToken !== screen.statusToken && screen === currentScreen && !pendingRequestCount;
    if (shouldSync) screen.statusToken = await syncScreen(statusToken);
    if (currentStep) showLessonStep(null);
    else if (currentScreen.follow) followSlide(slide); // After a withdrawal, the screen is not a student's.
  }
  // Jitter, so that phones that joined simultaneously do not poll simultaneously.
  setTimeout(pollRoomStatus, POLL_INTERVAL_MS * (0.75 + Math.random() / 2));
}

mainElement.addEventListener("click", ({ target }) => {
  if (target.id === "open-lesson") showLessonStep(getTeacherStep() ?? lessonView?.stepId ?? "");
  if (target.id === "copy-code") {
    mainElement.querySelector("#own-code").select();
    // navigator.clipboard requires a secure context, which a classroom's http:// address is not.
    if (document.execCommand("copy")) target.textContent = target.dataset.done;
  }
});
pollRoomStatus();
