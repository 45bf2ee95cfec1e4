// Puts a map widget into the page. Streamlit calls the returned function on every rerun.
import { load } from "./dom.js";

let loaded;

export function mount(create) {
  // One widget serves the whole visit, so the view also survives a look at another page.
  let widget;
  return async ({ data, parentElement, setStateValue, setTriggerValue }) => {
    loaded ??= Promise.all([
      load("script", { src: `${data.root}/leaflet/leaflet.js` }),
      load("link", { rel: "stylesheet", href: `${data.root}/leaflet/leaflet.css` }),
      load("link", { rel: "stylesheet", href: `${data.root}/assets/widget.css` }),
    ]);
    await loaded;
    widget ??= create();
    if (widget.node.parentNode !== parentElement) parentElement.append(widget.node);
    // The time makes a second click on the same spot a change too.
    widget.tell = (message) => setStateValue("message", { ...message, time: Date.now() });
    widget.send = (lat, lon) => widget.tell({ lat, lon });
    widget.press = () => setTriggerValue("press", true);
    widget.update(data);
  };
}
