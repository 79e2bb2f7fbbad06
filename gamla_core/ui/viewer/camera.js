// Cameras: Plotly's eye, center, up and projection, with the axis that is `upward` and an orthographic `zoom`.

// For each axis that can be up: its direction, and the directions towards the eye. Depth cameras have y down.
const VIEWS = {
  z: { up: [0, 0, 1], first: [0.46, -0.77, 0.44], Top: [0, -1e-3, 1], Front: [0, -1, 0], Side: [1, 0, 0] },
  y: { up: [0, 1, 0], first: [0.33, 0.26, 0.91], Top: [0, 1, 1e-3], Front: [0, 0, 1], Side: [1, 0, 0] },
  "-y": { up: [0, -1, 0], first: [0.33, -0.26, -0.91], Top: [0, -1, -1e-3], Front: [0, 0, -1], Side: [1, 0, 0] },
};
const HALF_VIEW = Math.tan(Math.PI / 8);
const LABELS_PX = { aside: 62, above: 10, below: 26 };
// At this distance a perspective view is as large as Plotly's orthographic one, which zooms by scaling the scene.
const ORTHO_DISTANCE = 1 / HALF_VIEW;

const isOrtho = (camera) => camera.projection?.type === "orthographic";
const toEye = ({ eye, center }) => plus(listed(eye), scaled(listed(center), -1));

// From the direction `back`, as near as lets the scene's box and its labels fill the view.
function framing({ width, height }, aspect, back, up, ortho) {
  back = unit(back);
  const right = unit(cross(up, back));
  const [x, y, z] = listed(aspect);
  const corners = [-x, x].flatMap((a) => [-y, y].flatMap((b) => [-z, z].map((c) => [a / 2, b / 2, c / 2])));
  const seen = corners.map((corner) => [right, cross(back, right), back].map((axis) => dot(axis, corner)));
  const slope = (pixels, labels) => (HALF_VIEW * Math.max(pixels - 2 * labels, 100)) / height;
  const [above, below] = [LABELS_PX.above, LABELS_PX.below].map((labels) => Math.atan(slope(height, labels)));
  const aside = slope(width, Math.min(LABELS_PX.aside, width / 6));
  const placed = (distance, center) => ({ eye: named(scaled(back, distance)), center: named(center), up: named(up), projection: { type: "perspective" }, zoom: 1 });
  if (ortho) {
    const distances = seen.map(([across, high]) => Math.max(across / aside, high / slope(height, 2 * LABELS_PX.below)));
    return projected(placed(Math.max(...distances), [0, 0, 0]), true);
  }
  let distance = Math.max(...seen.map(([across, , near]) => near + Math.abs(across) / aside));
  const highest = (sign) => Math.max(...seen.map(([, high, near]) => Math.atan2(sign * high, distance - near)));
  while (highest(1) + highest(-1) > above + below) distance *= 1.01;
  // From aslant the near corner hangs lowest, so the camera aims below the middle, on the axis that it turns about.
  const elevation = Math.asin(clamp(dot(back, up), -1, 1));
  const dip = elevation + (highest(-1) - below - highest(1) + above) / 2;
  const aslant = Math.abs(elevation) > 0.1 && Math.abs(elevation) < 1;
  return placed(distance, scaled(up, aslant ? distance * (Math.sin(elevation) - Math.cos(elevation) * Math.tan(dip)) : 0));
}

// The same view in the other projection, with what lies at its centre as large as before.
function projected(camera, ortho) {
  if (ortho === isOrtho(camera)) return camera;
  const factor = ortho ? ORTHO_DISTANCE / Math.hypot(...toEye(camera)) : 1 / camera.zoom;
  const [eye, center] = [camera.eye, camera.center].map((point) => named(scaled(listed(point), factor)));
  return { ...camera, eye, center, projection: { type: ortho ? "orthographic" : "perspective" }, zoom: ortho ? factor : 1 };
}

const lookingAt = (camera, center) => ({ ...camera, center: named(center), eye: named(plus(center, toEye(camera))) });

// What a camera sets in Plotly's scene, whose turntable only knows z as up.
function sceneFor({ eye, center, up, projection, zoom }, aspect) {
  const scene = { camera: structuredClone({ eye, center, up, projection }), dragmode: up.z > 0.999 ? "turntable" : "orbit" };
  return isOrtho(scene.camera) ? { ...scene, aspectmode: "manual", aspectratio: named(scaled(listed(aspect), zoom)) } : scene;
}
