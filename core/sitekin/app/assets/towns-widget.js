// Towns coloured by similarity. Besides what map.py gives, its data (see towns_view.py) is:
//   outlines       the address of each town's rings
//   towns          each town's tooltip and fill, in the same order
//   query, peers   the chosen town and the best ones, which get pins
//   colours, ends  the legend
import { AtlasMap, addLegend } from "./atlas-map.js";
import { el, ramp } from "./dom.js";
import { Marks } from "./marks.js";
import { mount } from "./mount.js";

export const render = mount(() => new Widget());

class Widget {
  constructor() {
    const mapNode = el("div", { class: "sk-map" });
    this.atlasMap = new AtlasMap(mapNode, (lat, lon) => this.send(lat, lon));
    const { map } = this.atlasMap;
    map.scrollWheelZoom.disable(); // the wheel scrolls the page around it
    map.createPane("towns").style.zIndex = 350;
    this.layer = L.layerGroup().addTo(map);
    this.marks = new Marks(map, () => {});
    this.legend = el("div", { class: "sk-legend" });
    addLegend(map, this.legend);
    this.node = el("div", { class: "sk-widget sk-towns" }, el("div", { class: "sk-stage" }, mapNode));
  }

  async update(data) {
    const before = this.data;
    this.data = data;
    this.atlasMap.update(data.atlas, data.online);
    this.legend.hidden = !data.ends;
    if (data.ends) this.legend.replaceChildren(el("b", {}, "Similarity"), ramp(data.colours, data.ends));
    this.marks.update(data.query, data.peers);
    if (before?.outlines !== data.outlines) this.shapes = this.fetchShapes(data.outlines);
    const shapes = await this.shapes;
    if (data !== this.data) return;
    this.layer.clearLayers();
    data.towns.forEach(([, fill], n) => shapes[n].setStyle({ fillColor: fill ?? "#fff", fillOpacity: fill ? 0.8 : 0 }).addTo(this.layer));
  }

  async fetchShapes(address) {
    const outlines = await (await fetch(address)).json();
    const style = { pane: "towns", color: "#374151", weight: outlines.length > 300 ? 0.25 : 0.8, smoothFactor: 0.2, className: "sk-town" };
    return outlines.map((rings, n) => L.polygon(rings, style).bindTooltip(() => el("span", {}, this.data.towns[n][0]), { sticky: true }));
  }
}
