// Two tile layers, one on each side of a divider that the mouse or the arrow keys move.
import { el } from "./dom.js";

const KEY_STEPS = { ArrowLeft: -0.05, ArrowRight: 0.05 };

export class Swipe {
  constructor(map) {
    this.map = map;
    this.share = 0.5;
    this.sides = ["left", "right"].map((name) => ({ name, pane: map.createPane(name), label: el("span") }));
    for (const { pane } of this.sides) pane.style.zIndex = 300;

    const drag = ({ clientX, pointerId }) => {
      if (!this.node.hasPointerCapture(pointerId)) return;
      const { left, width } = map.getContainer().getBoundingClientRect();
      this.moveTo((clientX - left) / width);
    };
    const attributes = {
      class: "sk-divider",
      role: "slider",
      tabindex: 0,
      "aria-label": "Swipe between the layers",
      onpointerdown: ({ pointerId }) => this.node.setPointerCapture(pointerId),
      onpointermove: drag,
      onkeydown: ({ key }) => this.moveTo(this.share + (KEY_STEPS[key] ?? 0)),
    };
    this.node = el("div", attributes, this.sides.map(({ label }) => label));
    map.on("move viewreset resize", () => this.moveTo(this.share));
  }

  // Each side is {label, tiles}. Without tiles the base map shows; without a left side there is no divider.
  update(left, right, bounds) {
    this.node.hidden = !left;
    [left, right].forEach((wanted, n) => {
      const side = this.sides[n];
      side.label.textContent = wanted?.label ?? "";
      if (side.tiles === wanted?.tiles) return;
      side.tiles = wanted?.tiles;
      side.layer?.remove();
      side.layer = side.tiles && L.tileLayer(side.tiles, { pane: side.name, bounds, className: "sk-opaque" }).addTo(this.map);
    });
    this.moveTo(this.share);
  }

  moveTo(share) {
    this.share = Math.min(0.99, Math.max(0.01, share));
    this.node.style.left = `${this.share * 100}%`;
    this.node.ariaValueNow = Math.round(this.share * 100);
    // Panes move with the map, so they are clipped in its own coordinates.
    const size = this.map.getSize();
    const { x, y } = this.map.containerPointToLayerPoint([this.node.hidden ? -size.x : this.share * size.x, 0]);
    const clip = (from) => `xywh(${from}px ${y - size.y}px ${3 * size.x}px ${3 * size.y}px)`;
    this.sides[0].pane.style.clipPath = clip(x - 3 * size.x);
    this.sides[1].pane.style.clipPath = clip(x);
  }
}
