// A table's first rows, with a role control over each column. Each change reports every role.
export default function ({ data, parentElement, setTriggerValue }) {
  syncTheme(parentElement);
  const root = parentElement.querySelector(".view") ?? parentElement.appendChild(document.createElement("div"));
  root.className = "view";
  // After an edit the controls are newer than the server's HTML, so only another table replaces them.
  if (root.tableId !== data.tableId || (!root.isEdited && root.html !== data.html)) {
    root.innerHTML = data.html;
    Object.assign(root, { tableId: data.tableId, html: data.html, isEdited: false });
  }
  const controls = [...root.querySelectorAll("th select")];

  function reportRoles() {
    root.isEdited = true;
    for (const control of controls) control.parentElement.setAttribute("data-role", control.value);
    setTriggerValue("event", { tableId: data.tableId, roles: controls.map((control) => control.value) });
  }

  root.querySelector("table").onchange = reportRoles;
  root.onsubmit = (event) => {
    event.preventDefault();
    const { first, last, role } = event.target.elements;
    const [start, end] = [first.selectedIndex, last.selectedIndex].sort((a, b) => a - b);
    for (const control of controls.slice(start, end + 1)) control.value = role.value;
    controls[start].scrollIntoView({ block: "nearest", inline: "center" });
    reportRoles();
  };
}
