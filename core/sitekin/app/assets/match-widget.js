// Treated sites and their controls. Besides what map.py gives, its data (see match_view.py) is:
//   treated, controls  the pins, whose rank is the treated site's number
//   zones              GeoJSON texts of the areas to stay inside or outside
import { AtlasMap } from "./atlas-map.js";
import { el } from "./dom.js";
import { Marks } from "./marks.js";
import { mount } from "./mount.js";

export const render = mount(() => new Widget());

class Widget {
  constructor() {
    const mapNode = el("div", { class: "sk-map" });
    this.atlasMap = new AtlasMap(mapNode, () => {});
    this.atlasMap.map.scrollWheelZoom.disable(); // the wheel scrolls the page around it
    const style = { color: "#7a1fa2", weight: 2, dashArray: "6 4", fillOpacity: 0.08 };
    this.zones = L.geoJSON(null, { style, interactive: false }).addTo(this.atlasMap.map);
    this.marks = new Marks(this.atlasMap.map, () => {});
    this.node = el("div", { class: "sk-widget sk-towns" }, el("div", { class: "sk-stage" }, mapNode));
  }

  update({ atlas, online, treated, controls, zones }) {
    this.atlasMap.update(atlas, online);
    this.zones.clearLayers().addData(zones.map((text) => JSON.parse(text)));
    this.marks.update(null, controls, treated);
  }
}
