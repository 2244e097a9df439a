// The Learn page's component. components.py prepends lesson_view.js.
const lessonViewsByParent = new WeakMap();

export default function ({ data, parentElement, setTriggerValue }) {
  syncTheme(parentElement);
  if (!lessonViewsByParent.has(parentElement)) lessonViewsByParent.set(parentElement, new LessonView(parentElement, "nantonac:lesson"));
  const view = lessonViewsByParent.get(parentElement);
  view.onStepLink = (stepId) => setTriggerValue("event", stepId);
  const isDisplayed = view.stepId === data.stepId && view.language === data.language;
  Object.assign(view, data);
  if (!isDisplayed) view.showStep(data.stepId);
}
