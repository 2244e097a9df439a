// <taste-map> puts each item's label where it covers no marker or earlier label, and lists the other items.
// Offsets of a label's centre from its point, in half-sizes of the label.
const LABEL_DIRECTIONS = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1], [0.7, -1], [-0.7, -1], [0.7, 1], [-0.7, 1]];

const isOverlapping = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const isInside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;

function positionMapLabels(map) {
  const plot = map.querySelector(".map-plot").getBoundingClientRect();
  const obstacles = [...map.querySelectorAll(".map-marker:not(.dense > .map-cluster)")].map((marker) => marker.getBoundingClientRect());
  const [labelled, unlabelled] = [[], []];
  for (const label of map.querySelectorAll(".map-label")) {
    const point = label.previousElementSibling.getBoundingClientRect();
    const [width, height] = [label.offsetWidth, label.offsetHeight];
    const box = LABEL_DIRECTIONS.map(([dx, dy]) => {
      const x = point.x + (point.width - width + dx * (width + point.width + 2)) / 2;
      const y = point.y + (point.height - height + dy * (height + point.height + 2)) / 2;
      return new DOMRect(Math.max(plot.left, Math.min(x, plot.right - width - 1)), y, width, height);
    }).find((candidate) => isInside(candidate, plot) && !obstacles.some((obstacle) => isOverlapping(candidate, obstacle)));
    label.style.cssText = box ? `visibility: visible; translate: ${box.x - plot.x}px ${box.y - plot.y}px` : "";
    if (box) obstacles.push(box);
    (box ? labelled : unlabelled).push({ name: label.textContent, point });
  }
  const listElement = map.querySelector(".map-rest");
  const fillText = (key, values) => listElement.dataset[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
  const descriptions = unlabelled.map(({ name, point }) => {
    const getDistance = (other) => Math.hypot(other.point.x - point.x, other.point.y - point.y);
    const [nearest] = labelled.sort((a, b) => getDistance(a) - getDistance(b));
    return nearest ? fillText("entry", { name, neighbour: nearest.name }) : name;
  });
  listElement.textContent = descriptions.length ? fillText("list", { names: descriptions.join(", ") }) : "";
}

customElements.define("taste-map", class extends HTMLElement {
  connectedCallback() {
    // The callback runs after the first layout, and when a hidden map is displayed.
    this.observer = new ResizeObserver(() => positionMapLabels(this));
    this.observer.observe(this.querySelector(".map-plot"));
  }

  disconnectedCallback() {
    this.observer.disconnect();
  }
});
