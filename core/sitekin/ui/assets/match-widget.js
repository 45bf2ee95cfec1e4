// Treated sites and their controls. Besides what map.py gives, its data (see match_view.py) is:
//   treated, controls  the pins, whose rank is the treated site's number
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
    this.marks = new Marks(this.atlasMap.map, () => {});
    this.node = el("div", { class: "sk-widget sk-towns" }, el("div", { class: "sk-stage" }, mapNode));
  }

  update({ atlas, online, treated, controls }) {
    this.atlasMap.update(atlas, online);
    this.marks.update(null, controls, treated);
  }
}
