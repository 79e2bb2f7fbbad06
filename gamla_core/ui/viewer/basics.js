// The browser half of the viewer. These scripts are joined into one module, so they share their names.

const ARRAYS = { u1: Uint8Array, f4: Float32Array, f8: Float64Array };
const CLICK_SLOP_PX = 4;

const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
const onDark = (root) => Number(getComputedStyle(root).color.match(/\d+/)[0]) > 127;
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
// To five digits of the range that is shown, however far from zero that lies.
const rounded = (value, [low, high]) => Number(value.toFixed(clamp(4 - Math.floor(Math.log10(Math.abs(high - low))), 0, 100)));
const isClick = (down, up) => Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) <= CLICK_SLOP_PX;
const recall = (name) => JSON.parse(sessionStorage.getItem(`gamla ${name}`));
const keep = (name, value) => sessionStorage.setItem(`gamla ${name}`, JSON.stringify(value));

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];
const scaled = (vector, factor) => vector.map((value) => value * factor);
const plus = (a, b) => a.map((value, i) => value + b[i]);
const unit = (vector) => scaled(vector, 1 / Math.hypot(...vector));
const listed = ({ x, y, z }) => [x, y, z];
const named = ([x, y, z]) => ({ x, y, z });
// Of 4 by 4 matrices, stored by columns as in WebGL.
const product = (a, b) => Array.from(b, (_, i) => [0, 1, 2, 3].reduce((sum, k) => sum + a[(i % 4) + 4 * k] * b[i - (i % 4) + k], 0));

function element(parent, tag, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

function overlay(parent) {
  const sheet = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
  sheet.classList.add("gamla-marks");
  return sheet;
}

function unpack(packed) {
  if (!packed.array) {
    const text = atob(packed.bdata);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    packed.array = new ARRAYS[packed.dtype](bytes.buffer);
  }
  return packed.array;
}

// Take a drag away from Plotly. Without its default, a press sends no mouse events until the release.
function takeDrag(down, moved, released) {
  down.preventDefault();
  down.stopPropagation();
  const drag = new AbortController();
  // A finger's press is followed by a touch, on which Plotly would start a drag, or the page a scroll.
  const hold = (touch) => (touch.preventDefault(), touch.stopPropagation());
  window.addEventListener("touchstart", hold, { capture: true, passive: false, signal: drag.signal });
  window.addEventListener("pointermove", moved, { signal: drag.signal });
  for (const end of ["pointerup", "pointercancel"]) {
    window.addEventListener(end, () => (drag.abort(), released()), { signal: drag.signal });
  }
}

function loadPlotly(route) {
  // Streamlit's own chart bundle also assigns window.Plotly, so ours is kept under another name.
  return (window.gamlaPlotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: route });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      delete window.gamlaPlotly;
      reject(new Error("The plotting library could not be loaded. Is the app still running?"));
    };
    document.head.append(script);
  }));
}

function template(root) {
  const style = getComputedStyle(root);
  const [color, family] = [style.color, style.fontFamily];
  const grid = "rgba(135, 145, 160, 0.22)";
  const axis = { gridcolor: grid, zerolinecolor: grid, linecolor: grid };
  const label = { size: 11, color: "#8b96a3" };
  // WebGL lines cannot be translucent over a clear background.
  const wall = { gridcolor: onDark(root) ? "#2e3945" : "#dbe1e8", zeroline: false, tickfont: label, title: { font: label } };
  const clear = "rgba(0, 0, 0, 0)";
  return {
    layout: {
      font: { color, family, size: 12 },
      colorway: ["#1c9099", "#f2622e", "#4e79a7", "#b07aa1", "#59a14f", "#edc948", "#9c755f"],
      paper_bgcolor: clear,
      plot_bgcolor: clear,
      modebar: { bgcolor: clear, color: "#8b96a3", activecolor: color },
      xaxis: { ...axis, automargin: true },
      yaxis: { ...axis, automargin: true },
      scene: { xaxis: wall, yaxis: wall, zaxis: wall },
    },
  };
}
