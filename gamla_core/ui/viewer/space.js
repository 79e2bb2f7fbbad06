// What a 3D panel has besides Plotly's traces: its camera, its splats, and the marks that lie over the picture.
// Places are in the scene's coordinates, which are the user's less the layout's origin.

const CAMERA_LAG_MS = 60;
// An orthographic view also shows what is behind the eye. Plotly wants the scene in the nearer half of this range.
const ORTHO_DEPTH = { zNear: -200, zFar: 600 };
const BOX_EDGES = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((a) => [1, 2, 4].filter((bit) => !(a & bit)).map((bit) => [a, a | bit]));

class Space {
  constructor(panel) {
    Object.assign(this, { panel, view: panel.view, viewer: panel.viewer, upward: "z", ends: [] });
    this.splats = new Splats(this);
    this.marks = overlay(panel.box);
    this.label = element(panel.box, "div", "gamla-label");
    this.tools = new Tools(this);
    // Plotly draws this with its own objects, so that it hears of every frame.
    this.layer = { _trace: { data: { index: -1 } }, isOpaque: () => true, dispose() {}, draw: (matrices) => this.frame(matrices) };
    // It sorts them after it has dealt out their picking buffers, so each must take part.
    Object.assign(this.layer, { pickSlots: 1, setPickBase() {}, pick: () => null });
  }

  get scene() {
    const scene = this.view._fullLayout?.scene?._scene;
    return scene?.glplot ? scene : null;
  }

  get meta() {
    return this.view.layout?.meta ?? {};
  }

  get area() {
    return this.scene.glplot.canvas.getBoundingClientRect();
  }

  get pointSize() {
    return recall("point size") ?? 1;
  }

  // The camera in the layout can lag behind the one on screen.
  get camera() {
    const camera = this.scene?.getCamera();
    return camera && { ...camera, upward: this.upward, zoom: isOrtho(camera) ? this.scene.glplot.aspect[0] / this.aspect.x : 1 };
  }

  // Before Plotly draws: the camera, and what the user has chosen for all 3D views.
  dress(traces, layout, { camera: name, subject }) {
    const { camera: live } = this;
    this.aspect = { x: 1, y: 1, z: 1, ...layout.scene?.aspectratio };
    let camera = name === this.name && !this.aimed && live;
    if (name !== this.name) this.tools.forget();
    // Fewer rows of the same file are framed anew, but from the same side.
    if (name !== this.name && live && subject && subject === this.subject) {
      keep(`camera ${name}`, this.framed(toEye(live), listed(live.up), live));
    }
    camera ||= recall(`camera ${name}`) ?? this.framed(VIEWS.z.first, VIEWS.z.up, { upward: "z" });
    // Plotly changes its projection only when it starts anew.
    if (live && isOrtho(live) !== isOrtho(camera)) this.panel.purge();
    Object.assign(this, { name, subject, upward: camera.upward ?? "z", aimed: false });
    layout.scene = { ...layout.scene, ...sceneFor(camera, this.aspect) };
    for (const axis of ["xaxis", "yaxis", "zaxis"]) layout.scene[axis] = { ...layout.scene[axis], visible: !recall("no axes") };
    for (const trace of traces) if (trace.meta?.cloud) trace.marker.size *= this.pointSize;
  }

  // After Plotly has drawn, perhaps in a new WebGL context.
  attach() {
    if (!this.scene) return;
    const { glplot } = this.scene;
    if (isOrtho(this.camera)) Object.assign(glplot, ORTHO_DEPTH);
    if (!glplot.objects.includes(this.layer)) glplot.add(this.layer);
    // Lines that answer no hover would still hide the surface under them from it.
    for (const each of glplot.objects) each.drawPick = each._trace.data.hoverinfo === "skip" ? null : Object.getPrototypeOf(each).drawPick;
    this.tools.update();
  }

  repaint() {
    this.layer.dirty = true;
  }

  frame({ model, view, projection }) {
    const [x, y, z] = this.scene.dataScale;
    const before = this.toScreen;
    this.toWorld = product(model, [x, 0, 0, 0, 0, y, 0, 0, 0, 0, z, 0, 0, 0, 0, 1]);
    this.toEye = product(view, this.toWorld);
    this.projection = projection;
    this.toScreen = product(projection, this.toEye);
    this.pixelsPerUnit = (this.toWorld[0] * projection[5] * this.area.height) / 2;
    const moved = before?.some((value, i) => Math.abs(value - this.toScreen[i]) > 1e-6 * (Math.abs(value) + this.toWorld[0]));
    this.splats.draw(this.scene.glplot.gl, moved);
    this.drawMarks();
  }

  // The rows u, v and w of the camera's matrix, for the user's coordinates.
  screenRows() {
    return [0, 1, 3].map((row) => {
      const [x, y, z, shift] = [0, 4, 8, 12].map((column) => this.toScreen[row + column]);
      return [x, y, z, shift - dot([x, y, z], this.meta.origin)];
    });
  }

  // Where a pointer is on the screen, which runs from -1 to 1 each way.
  onScreen({ clientX, clientY }) {
    const { left, top, width, height } = this.area;
    return [(2 * (clientX - left)) / width - 1, 1 - (2 * (clientY - top)) / height];
  }

  // From the sliders of a clipping box.
  clipBox() {
    const box = [[-1e30, -1e30, -1e30], [1e30, 1e30, 1e30]];
    for (const { spec, value } of this.viewer.sliders) {
      if (spec.clips) box[spec.clips[1]][spec.clips[0]] = value - this.meta.origin[spec.clips[0]];
    }
    return box;
  }

  drawMarks() {
    if (!this.scene || !this.toScreen) return;
    const [area, panel, m] = [this.area, this.panel.box.getBoundingClientRect(), this.toScreen];
    const pixel = ([u, v]) => [area.left - panel.left + ((u + 1) * area.width) / 2, area.top - panel.top + ((1 - v) * area.height) / 2];
    const seen = (place) => {
      const [u, v, w] = [0, 1, 3].map((row) => dot([m[row], m[row + 4], m[row + 8]], place) + m[row + 12]);
      return w > 0 ? pixel([u / w, v / w]) : null;
    };
    const line = (kind, pixels) => (pixels.length && pixels.every(Boolean) ? `<polyline class="${kind}" points="${pixels.join(" ")}"/>` : "");
    const spot = (r, at) => (at ? `<circle r="${r}" cx="${at[0]}" cy="${at[1]}"/>` : "");
    const marks = [line("", this.ends.map(seen)), ...this.ends.map((end) => spot(4, seen(end)))];
    if (this.viewer.sliders.some(({ spec }) => spec.clips)) {
      const box = this.clipBox();
      marks.push(...BOX_EDGES.map((edge) => line("box", edge.map((corner) => seen([0, 1, 2].map((axis) => box[(corner >> axis) & 1][axis]))))));
    }
    for (const { meta, x, y, z } of this.view._fullData) if (meta?.on_top && x) marks.push(spot(7, seen([x[0], y[0], z[0]])));
    const measured = this.ends.length === 2 && this.viewer.upToDate && this.viewer.data.measured;
    if (measured) marks.push(line("way", measured.path.map((point) => seen(plus(point, scaled(this.meta.origin, -1))))));
    this.marks.innerHTML = marks.join("");
    this.label.textContent = measured ? measured.text : this.tools.hint;
  }

  // The whole scene from one side, in the projection of the camera `like`. A colour bar takes from its `room`.
  framed(back, up, like, room = this.view.getBoundingClientRect()) {
    return { ...framing(room, this.aspect, back, up, isOrtho(like)), upward: like.upward };
  }

  // Until the user has moved it, the camera follows the panel's size.
  reframe() {
    if (recall(`camera ${this.name}`)) return;
    this.aimed = true;
    this.viewer.redraw();
  }

  // Give every view of this name a camera; `except` has it already.
  aim(camera, except) {
    keep(`camera ${this.name}`, camera);
    for (const { space } of allPanels()) {
      if (!space?.scene || space === except || space.name !== this.name) continue;
      space.upward = camera.upward;
      if (isOrtho(space.camera) !== isOrtho(camera)) {
        space.aimed = true;
        space.viewer.redraw();
        continue;
      }
      space.following = true;
      const update = Object.entries(sceneFor(camera, space.aspect)).map(([name, value]) => [`scene.${name}`, value]);
      this.viewer.Plotly.relayout(space.view, Object.fromEntries(update)).finally(() => (space.following = false));
    }
  }

  share() {
    if (this.scene && !this.following && !this.aimed) this.aim(this.camera, this);
  }

  // Plotly reports before the camera has taken the last move of a drag or of the wheel.
  shareWhenStill() {
    clearTimeout(this.stillness);
    this.stillness = setTimeout(() => this.share(), CAMERA_LAG_MS);
  }

  remove() {
    this.splats.show(null);
    [this.marks, this.label, this.splats.note, this.tools.bar].forEach((part) => part.remove());
  }
}
