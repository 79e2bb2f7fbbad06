// A cloud as lit discs that close its gaps (splatting: Rusinkiewicz and Levoy, 2000), in Plotly's own WebGL scene.
// Plotly's markers have no light and one size on the screen. figures/splats.py makes the samples.

const FIRST_POINTS = 20_000;
const MOST_POINTS = 600_000;
// How long the points may take to draw: once when the view comes to rest, and for every frame while it moves.
const FRAME_MS = { still: 500, moving: 30 };
const STILL_AFTER_MS = 250;
// Detail is fetched when less than this share of the cloud is in view.
const ZOOMED_IN = 0.6;
const PICK_PX = 6;

const SPLAT_SHADERS = {
  VERTEX_SHADER: `
    attribute vec4 disc, color, normal;
    attribute vec3 back;
    uniform mat4 projection, toEye;
    uniform vec3 low, high, pixels;
    uniform vec2 depth;
    uniform float contrast, rewound;
    varying vec3 shade;
    void main() {
      vec4 place = toEye * vec4(disc.xyz + rewound * back, 1);
      gl_Position = projection * place;
      // A disc faces the eye, so it is set back, or it would cover the lines and markers that lie on the surface.
      vec4 behind = projection * (place - vec4(0, 0, disc.w * length(toEye[0].xyz), 0));
      gl_Position.z = behind.z / behind.w * gl_Position.w;
      vec3 facing = normalize((toEye * vec4(normal.xyz, 0)).xyz);
      float light = max(dot(faceforward(facing, vec3(0, 0, -1), facing), vec3(-0.36, 0.48, 0.8)), 0.0);
      float nearness = clamp((place.z + depth.x) / depth.y, -1.0, 1.0);
      // Black is lifted a little, so that it shows its form and stands out from a dark page.
      shade = mix(vec3(0.16), vec3(1), color.rgb) * (1.1 - contrast * (1.0 - light)) * (0.93 + 0.2 * nearness);
      gl_PointSize = clamp(pixels.x * disc.w / gl_Position.w, pixels.y, pixels.z);
      if (any(lessThan(disc.xyz, low)) || any(greaterThan(disc.xyz, high))) {
        shade = vec3(0.55, 0.59, 0.64);
        gl_PointSize = 1.0;
      }
    }`,
  FRAGMENT_SHADER: `
    precision mediump float;
    varying vec3 shade;
    void main() {
      if (length(gl_PointCoord - 0.5) > 0.5) discard;
      gl_FragColor = vec4(shade, 1);
    }`,
};

// In random order, so that its beginning is a sample too.
class Sample {
  constructor(bytes, morphs, asked, ofView) {
    const count = (this.count = bytes.byteLength / (morphs ? 48 : 36));
    this.values = new Float64Array(bytes, 0, count);
    this.rows = new Int32Array(bytes, 8 * count, count);
    this.discs = new Float32Array(bytes, 12 * count, 4 * count);
    this.drawn = new Uint8Array(bytes, 12 * count);
    Object.assign(this, { morphs, asked, ofView });
  }

  // Visit those of the first `count` points that are in view, with their place on the screen and their depth.
  inView(m, count, visit) {
    for (let i = 0, discs = this.discs; i < count; i++) {
      const x = discs[4 * i], y = discs[4 * i + 1], z = discs[4 * i + 2];
      const w = m[3] * x + m[7] * y + m[11] * z + m[15];
      const u = (m[0] * x + m[4] * y + m[8] * z + m[12]) / w, v = (m[1] * x + m[5] * y + m[9] * z + m[13]) / w;
      if (w > 0 && Math.abs(u) < 1 && Math.abs(v) < 1) visit(i, u, v, (m[2] * x + m[6] * y + m[10] * z + m[14]) / w, w);
    }
  }
}

class Splats {
  constructor(space) {
    this.space = space;
    this.note = element(space.panel.box, "div", "gamla-note");
  }

  get affordable() {
    return clamp(Math.round(FRAME_MS.still * (recall("points per ms") ?? 0)), FIRST_POINTS, MOST_POINTS);
  }

  // A new cloud starts coarse; new colours come at the detail that is shown. Resolves once there is a sample.
  show(spec) {
    if (spec?.address === this.spec?.address) return (this.spec = spec), this.arriving;
    const count = spec?.points === this.spec?.points ? this.sample?.asked : null;
    Object.assign(this, { spec, overview: null, detailOf: null });
    if (!count) this.use(null);
    return (this.arriving = spec && this.fetch(count ?? FIRST_POINTS));
  }

  async fetch(count, view) {
    const { spec } = this;
    this.fetching = spec;
    const answer = await fetch(`${spec.address}?count=${count}${view ? `&view=${view}` : ""}`).catch(() => null);
    const bytes = answer?.ok && (await answer.arrayBuffer().catch(() => null));
    if (spec.address !== this.spec?.address) return;
    this.fetching = null;
    if (!bytes) return void (this.note.textContent = "The points could not be loaded. Reload the page.");
    this.use(new Sample(bytes, spec.morphs, count, Boolean(view)));
  }

  use(sample) {
    Object.assign(this, { sample, uploaded: false });
    if (sample && !sample.ofView) this.overview = sample;
    const [shown, total] = [sample?.count, this.spec?.among].map((count) => count?.toLocaleString("en"));
    const where = sample?.ofView ? ", most of them in this view" : "";
    this.note.textContent = sample && shown !== total ? `Showing ${shown} of ${total} points${where}` : "";
    this.space.repaint();
  }

  // At rest: more points if the browser can draw them, and those of the view if it is zoomed in.
  refine() {
    const { overview, spec, space } = this;
    if (!overview || this.fetching || !space.scene) return;
    const count = Math.min(this.affordable, spec.total);
    const isMore = (sample) => count > 1.5 * sample.asked || (count === spec.total && count > sample.asked);
    let seen = 0;
    const tried = Math.min(overview.count, FIRST_POINTS);
    overview.inView(space.toScreen, tried, () => seen++);
    if (seen < ZOOMED_IN * tried && count < spec.total) {
      const view = space.screenRows().flat().join();
      if (view !== this.detailOf || isMore(this.sample)) this.fetch(count, encodeURIComponent((this.detailOf = view)));
    } else if (isMore(overview)) {
      this.fetch(count);
    } else if (this.sample !== overview) {
      this.detailOf = null;
      this.use(overview);
    }
  }

  prepare(gl) {
    const program = gl.createProgram();
    for (const [kind, source] of Object.entries(SPLAT_SHADERS)) {
      const shader = gl.createShader(gl[kind]);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    ["disc", "color", "normal", "back"].forEach((name, slot) => gl.bindAttribLocation(program, slot, name));
    gl.linkProgram(program);
    // A vertex array of its own leaves Plotly's attributes as they are.
    const arrays = gl.getExtension("OES_vertex_array_object");
    Object.assign(this, { gl, program, arrays, array: arrays.createVertexArrayOES(), buffer: gl.createBuffer(), uploaded: false });
  }

  draw(gl, moved) {
    const { sample, space } = this;
    if (!sample) return;
    if (gl !== this.gl) this.prepare(gl);
    const isNew = !this.uploaded;
    const fluent = clamp(Math.round(FRAME_MS.moving * (recall("points per ms") ?? 0)), FIRST_POINTS, MOST_POINTS);
    const count = moved && !isNew ? Math.min(fluent, sample.count) : sample.count;
    gl.useProgram(this.program);
    this.arrays.bindVertexArrayOES(this.array);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.buffer);
    if (isNew) gl.bufferData(gl.ARRAY_BUFFER, sample.drawn, gl.STATIC_DRAW);
    this.uploaded = true;
    [[gl.FLOAT, 0], [gl.UNSIGNED_BYTE, 16], [gl.BYTE, 20]].forEach(([type, start], slot) => {
      gl.enableVertexAttribArray(slot);
      gl.vertexAttribPointer(slot, 4, type, slot > 0, 0, start * sample.count);
    });
    gl[sample.morphs ? "enableVertexAttribArray" : "disableVertexAttribArray"](3);
    gl.vertexAttribPointer(3, 3, gl.FLOAT, false, 0, 24 * sample.count);
    const uniform = (name) => gl.getUniformLocation(this.program, name);
    const [low, high] = space.clipBox();
    const { pixelRatio, camera } = space.scene.glplot;
    const size = space.pointSize * pixelRatio;
    gl.uniformMatrix4fv(uniform("projection"), false, space.projection);
    gl.uniformMatrix4fv(uniform("toEye"), false, space.toEye);
    gl.uniform3fv(uniform("low"), low);
    gl.uniform3fv(uniform("high"), high);
    gl.uniform3f(uniform("pixels"), 2 * size * space.pixelsPerUnit * Math.sqrt(sample.count / count), 1.5 * size, 40 * size);
    gl.uniform2f(uniform("depth"), camera.distance, HALF_VIEW * camera.distance);
    gl.uniform1f(uniform("contrast"), this.spec.contrast);
    gl.uniform1f(uniform("rewound"), 1 - (space.viewer.sliders.find(({ spec }) => spec.morphs)?.share ?? 1));
    const drawPoints = () => gl.drawArrays(gl.POINTS, 0, count);
    if (isNew && count < this.spec.total) keep("points per ms", count / timed(gl, drawPoints));
    else drawPoints();
    this.arrays.bindVertexArrayOES(null);
    if (moved || isNew) {
      clearTimeout(this.stillness);
      this.stillness = setTimeout(() => (count < sample.count && space.repaint(), this.refine()), STILL_AFTER_MS);
    }
  }

  // The disc in front at (u, v) of the screen, or else the one that is nearest within a few pixels.
  pick([u, v]) {
    const { sample, space } = this;
    if (!sample) return null;
    const { width, height } = space.area;
    const pixels = space.pointSize * space.pixelsPerUnit;
    let best = -1, bestOff = PICK_PX, bestDepth = Infinity;
    sample.inView(space.toScreen, sample.count, (i, x, y, depth, w) => {
      const across = ((x - u) * width) / 2, down = ((y - v) * height) / 2;
      const off = Math.max(0, Math.sqrt(across * across + down * down) - (pixels * sample.discs[4 * i + 3]) / w);
      if (off < bestOff || (off === bestOff && depth < bestDepth)) [best, bestOff, bestDepth] = [i, off, depth];
    });
    if (best < 0) return null;
    const place = Array.from(sample.discs.subarray(4 * best, 4 * best + 3));
    return { trace: 0, place, row: sample.rows[best] < 0 ? null : sample.rows[best], value: sample.values[best], shown: this.spec };
  }
}

// Reading a pixel waits for the card. The first run may have to compile the shaders, so the second counts.
function timed(gl, draw) {
  const finish = () => (draw(), gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4)), performance.now());
  const start = finish();
  return Math.max(finish() - start, 0.1);
}
