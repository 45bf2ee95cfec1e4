// The Leaflet map of one atlas: base map, border, place names, and the view.
import { el } from "./dom.js";
import { Labels } from "./labels.js";

// A click only counts once it is clear that no second one makes it a double-click.
const DOUBLE_CLICK_MS = 280;
const PADDING = { padding: [28, 28] };

export function addLegend(map, node) {
  L.DomEvent.disableClickPropagation(node);
  Object.assign(L.control({ position: "bottomleft" }), { onAdd: () => node }).addTo(map);
}

export class AtlasMap {
  constructor(node, onClick, isBusy = () => false) {
    const map = (this.map = L.map(node, { zoomSnap: 0.25, minZoom: 3, center: [0, 0], zoom: 3 }));
    map.attributionControl.setPrefix("Leaflet");
    L.control.scale({ imperial: false, position: "topright" }).addTo(map);
    node.leaflet = map; // lets a browser test read the view
    this.labels = new Labels(map);
    this.border = L.layerGroup().addTo(map);

    let timer;
    map.on("click", ({ latlng, originalEvent }) => {
      if (originalEvent.detail > 1 || isBusy()) return;
      clearTimeout(timer);
      timer = setTimeout(() => onClick(latlng.lat, latlng.wrap().lng), DOUBLE_CLICK_MS);
    });
    map.on("dblclick", () => clearTimeout(timer));

    // A map that starts hidden has no size, and can only be fitted once it is shown.
    new ResizeObserver(() => this.settle()).observe(node);
  }

  update(atlas, online) {
    const before = this.atlas;
    this.atlas = atlas;
    if (before?.key !== atlas.key) this.needsFit = true;
    if (before?.tiles !== atlas.tiles) this.drawBorder();
    this.settle();

    const choice = atlas.tiles + online?.url;
    if (this.choice === choice) return;
    this.choice = choice;
    this.map.setMaxZoom(atlas.maxZoom);
    // Leaflet takes credits as HTML.
    const credits = el("span", {}, atlas.credits.join(" | ")).innerHTML;
    this.base?.remove();
    this.base = online
      ? L.tileLayer(online.url, {
          attribution: [online.credit, credits].filter(Boolean).join(" | "),
          maxNativeZoom: online.maxZoom,
          referrerPolicy: "origin", // OpenStreetMap refuses tiles that are asked for without one
        })
      : L.tileLayer(atlas.tiles, { attribution: credits, bounds: L.latLngBounds(atlas.bounds).pad(0.02) });
    this.base.setZIndex(1).addTo(this.map);
    this.labels.use(online ? null : atlas.places);
  }

  settle() {
    if (!this.map.getContainer().clientWidth) return;
    this.map.invalidateSize();
    if (this.needsFit) this.map.fitBounds(this.atlas.bounds, { padding: [12, 12], animate: false });
    this.needsFit = false;
  }

  async drawBorder() {
    const address = this.atlas.outline;
    this.border.clearLayers();
    const rings = await (await fetch(address)).json();
    if (address !== this.atlas.outline) return;
    const world = [[-89, -360], [-89, 360], [89, 360], [89, -360]];
    const veil = { stroke: false, fillColor: "#eceae4", fillOpacity: 0.8, interactive: false };
    const line = { color: "#6b7280", weight: 1.2, fill: false, interactive: false };
    for (const layer of [L.polygon(rings, line), L.polygon([world, ...rings], veil)]) {
      layer.addTo(this.border).bringToBack();
    }
  }

  goTo(site) {
    const close = this.map.getBoundsZoom(L.latLngBounds(site.windowOutline.flat()).pad(1.2));
    this.map.setView([site.lat, site.lon], Math.max(this.map.getZoom(), Math.floor(close)), { animate: false });
  }

  reveal(site) {
    if (!this.map.getBounds().pad(-0.05).contains([site.lat, site.lon])) this.map.panTo([site.lat, site.lon]);
  }

  show(sites) {
    this.map.fitBounds(sites.flatMap((site) => site.windowOutline?.flat() ?? [[site.lat, site.lon]]), PADDING);
  }
}
