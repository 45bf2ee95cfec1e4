// The site and its numbered results on the map, each with its cell and the window that is compared.
import { el } from "./dom.js";

const SITE = "#d9480f";
const RESULT = "#14395b";

export class Marks {
  constructor(map, onSelect) {
    this.layer = L.layerGroup().addTo(map);
    this.onSelect = onSelect;
  }

  update(site, results, examples = []) {
    this.layer.clearLayers();
    this.byCell = new Map(results.map((result) => [result.cell, this.add(result, RESULT, "result")]));
    for (const example of examples) this.add(example, SITE, "example");
    if (site) this.add(site, SITE, "site");
  }

  add(site, color, kind) {
    const outline = (points, options) =>
      points && L.polygon(points, { color, interactive: false, fill: false, ...options }).addTo(this.layer);
    const window = outline(site.windowOutline, { weight: site.rank ? 1 : 2.5, className: `sk-${kind}-window` });
    outline(site.reach, { weight: 1 });
    outline(site.cellOutline, { weight: 2, fill: true, fillOpacity: 0.25, className: `sk-${kind}-cell` });

    // A pin with its tip on the cell, so that it does not hide what it marks.
    const html = el("div", { class: `sk-pin sk-${kind}-pin${site.isWeak ? " sk-weak" : ""}`, "data-cell": site.cell ?? "" }, el("b", {}, `${site.rank ?? "★"}`));
    const marker = L.marker([site.lat, site.lon], {
      icon: L.divIcon({ html, className: "", iconSize: [26, 26], iconAnchor: [13, 32] }),
      zIndexOffset: site.rank ? 1000 - (Number(site.rank) || 0) * 10 : 2000,
    });
    marker.bindTooltip(el("span", {}, site.place), { direction: "top", offset: [0, -32] });
    marker.on("click keypress", () => this.onSelect(site.cell)).addTo(this.layer);
    return { pin: html, window };
  }

  select(cell) {
    for (const [other, { pin, window }] of this.byCell) {
      pin.classList.toggle("sk-selected", other === cell);
      window.setStyle({ weight: other === cell ? 3 : 1 });
    }
  }
}
