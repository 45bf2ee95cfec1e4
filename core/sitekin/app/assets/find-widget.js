// The map and its cards. Streamlit calls `render` on every rerun, with this data:
//   root, atlas, online   where tiles come from (see map.py)
//   site, results, notes  the cards and their marks on the map (see find_view.py)
//   examples, kept        further sites of the question, and those kept that are no results now
//   passing, keptCount    how much land passes the filters, and the length of the shortlist
//   heat, windowLabel     the heat map's tiles and legend, and what to call the window
//   tooNear               the rings around the site beyond which the results begin
//   acts                  changes after each message, which ends the wait for an answer
//   message               a problem to show over the map
//   jumps                 changes when the site must be brought into view
// It sends a click's lat and lon, or an action: area, compare, shortlist, keep, like, unlike, rejected or forget.
import { AtlasMap } from "./atlas-map.js";
import { Cards } from "./cards.js";
import { el } from "./dom.js";
import { Heat } from "./heat.js";
import { Marks } from "./marks.js";
import { mount } from "./mount.js";
import { Sketch } from "./sketch.js";

export const render = mount(() => new Widget());

class Widget {
  constructor() {
    const act = (message) => {
      this.node.classList.add("sk-busy");
      this.asked = true;
      this.tell(message);
    };
    const ask = (lat, lon) => act({ lat, lon });
    const mapNode = el("div", { class: "sk-map" });
    this.message = el("div", { class: "sk-message", role: "alert", onclick: () => (this.message.hidden = true) });
    this.atlasMap = new AtlasMap(mapNode, ask, () => this.sketch.isActive);
    this.sketch = new Sketch(this.atlasMap.map, (corners) => act({ action: "area", corners }));
    this.heat = new Heat(this.atlasMap.map);
    this.ring = L.polygon([], { color: "#d9480f", weight: 1.5, dashArray: "2 6", fill: false, interactive: false }).addTo(this.atlasMap.map);
    this.marks = new Marks(this.atlasMap.map, (cell) => this.select(cell));
    this.cards = new Cards({
      onChoose: (site) => {
        this.select(site.cell);
        if (!site.isAbroad) this.atlasMap.goTo(site);
      },
      onClear: () => this.select(null),
      onShowAll: () => this.atlasMap.show([this.data.site, ...this.data.results].filter((site) => !site.isAbroad)),
      onAct: (action, { cell, lat, lon }) => act({ action, cell, lat, lon }),
    });
    const onkeydown = (event) => event.key === "Escape" && this.select(null);
    const stage = el("div", { class: "sk-stage" }, mapNode, this.message);
    this.node = el("div", { class: "sk-widget", onkeydown }, stage, this.cards.node);
  }

  update(data) {
    const before = this.data;
    this.data = data;
    this.atlasMap.update(data.atlas, data.online);
    this.heat.update(data.heat, data.atlas);
    this.ring.setLatLngs(data.tooNear ?? []);
    const shown = ({ site, results, notes, examples, kept, passing }) => JSON.stringify([site, results, notes, examples, kept, passing]);
    if (!before || shown(before) !== shown(data)) {
      this.marks.update(data.site.isAbroad ? null : data.site, [...data.results, ...data.kept], data.examples);
      this.cards.update(data);
      this.select(before?.site.cell === data.site.cell ? this.selected : null);
    }
    if (before?.atlas.key === data.atlas.key && before.jumps !== data.jumps && !data.site.isAbroad) this.atlasMap.reveal(data.site);
    if (!data.message) this.message.hidden = true;
    else if (this.asked || data.message !== before?.message || data.jumps !== before?.jumps) this.message.hidden = false;
    this.message.textContent = data.message ?? "";
    this.asked = false;
    this.node.classList.remove("sk-busy");
  }

  select(cell) {
    this.selected = cell;
    this.marks.select(cell);
    this.cards.select(cell);
  }
}
