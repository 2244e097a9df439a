// Form for a single-choice or free-text survey step. Persists a draft until the answer is saved.
class QuestionForm {
  constructor(form, draftKey, texts, sendAnswer) {
    this.form = form;
    this.storageKey = draftKey && getDraftStorageKey(draftKey);
    this.draft = { answer: "", moves: 0, seconds: 0, ...readStoredDraft(this.storageKey) };
    saveDraft(this);
    this.texts = texts;
    this.submitButton = form.querySelector(".primary");
    this.submitLabel = this.submitButton.textContent;
    this.field = form.elements.answer;
    this.field.value = this.draft.answer;
    this.updateCharacterCounter();
    form.oninput = () => {
      this.draft.answer = this.field.value;
      if (this.field instanceof RadioNodeList) this.draft.moves += 1;
      saveDraft(this);
      this.updateCharacterCounter();
    };
    form.onreset = () => {
      this.draft.answer = "";
      saveDraft(this);
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      if (this.submitButton.ariaDisabled === "true") return;
      saveDraft(this);
      this.resetSubmitState("");
      this.submitButton.textContent = texts.saving;
      this.submitButton.ariaDisabled = "true";
      sendAnswer(this.draft);
    };
  }

  updateCharacterCounter() {
    const counter = this.form.querySelector("#left");
    if (!counter) return;
    const remainingCount = this.field.dataset.most - [...this.field.value].length;
    counter.textContent = remainingCount < 500 ? formatTemplate(this.texts.characters_left, { count: remainingCount }) : "";
  }

  resetSubmitState(message) {
    this.form.querySelector(".message").textContent = message;
    this.submitButton.textContent = this.submitLabel;
    this.submitButton.ariaDisabled = "false";
  }

  remove() {}
}
