// Draws textured parts with WebGL, from a camera that circles them. Faces that look away are left out, so the
// near walls and the ceiling do not hide the room.

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv;
uniform vec3 centre;
uniform float radius;
uniform vec3 orbit; // yaw and pitch in radians, and the distance in radii
out vec2 texel;

const float FOCAL = 2.6, NEAR = 0.02, FAR = 20.0;

vec2 turn(vec2 point, float angle) {
  return mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * point;
}

void main() {
  vec3 point = (position - centre) / radius;
  point.zx = turn(point.zx, orbit.x);
  point.yz = turn(point.yz, orbit.y);
  float ahead = orbit.z - point.z;
  gl_Position = vec4(FOCAL * point.xy, (ahead * (FAR + NEAR) - 2.0 * FAR * NEAR) / (FAR - NEAR), ahead);
  texel = uv;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform sampler2D image;
in vec2 texel;
out vec4 colour;

void main() {
  colour = texture(image, texel);
}`;

const START = { yaw: Math.PI - 0.5, pitch: 0.75, distance: 2.7 };
const RADIANS_PER_PIXEL = 0.008;
const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer {
  #gl;
  #program;
  #parts = [];
  #orbit = { ...START };

  constructor(canvas) {
    const gl = canvas.getContext("webgl2");
    if (!gl) throw new Error("This browser has no WebGL 2, which the 3D view needs.");
    this.#gl = gl;
    this.#program = link(gl);
    gl.useProgram(this.#program);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);

    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener("pointermove", (event) => event.buttons && this.#turn(event.movementX, event.movementY));
    canvas.addEventListener("keydown", (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      this.#turn(...ARROWS[event.key]);
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#orbit.distance = clamp(this.#orbit.distance * Math.exp(event.deltaY / 1000), 0.1, 8);
      this.#draw();
    });
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /** Replace what is shown with the parts that `readGlb` returns. */
  show(parts) {
    const gl = this.#gl;
    for (const part of this.#parts) part.release();
    this.#parts = parts.map((part) => upload(gl, part));

    const axes = [0, 1, 2];
    const low = axes.map((axis) => Math.min(...parts.map((part) => part.low[axis])));
    const high = axes.map((axis) => Math.max(...parts.map((part) => part.high[axis])));
    gl.uniform3fv(this.#uniform("centre"), axes.map((axis) => (low[axis] + high[axis]) / 2));
    gl.uniform1f(this.#uniform("radius"), Math.hypot(...axes.map((axis) => high[axis] - low[axis])) / 2);
    this.#orbit = { ...START };
    this.#draw();
  }

  #uniform(name) {
    return this.#gl.getUniformLocation(this.#program, name);
  }

  #turn(rightPixels, downPixels) {
    this.#orbit.yaw += rightPixels * RADIANS_PER_PIXEL;
    this.#orbit.pitch = clamp(this.#orbit.pitch + downPixels * RADIANS_PER_PIXEL, -Math.PI / 2, Math.PI / 2);
    this.#draw();
  }

  #draw() {
    const gl = this.#gl;
    const side = Math.round(gl.canvas.clientWidth * devicePixelRatio);
    if (!side) return; // hidden; it is drawn when it gets a size
    if (gl.canvas.width !== side || gl.canvas.height !== side) gl.canvas.width = gl.canvas.height = side;
    gl.viewport(0, 0, side, side);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniform3f(this.#uniform("orbit"), this.#orbit.yaw, this.#orbit.pitch, this.#orbit.distance);
    for (const part of this.#parts) part.draw();
  }
}

function link(gl) {
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
  return program;
}

/** Put one part on the GPU, and return the functions that draw it and free it. */
function upload(gl, { positions, uv, indices, image, wrapS }) {
  const buffers = [];
  function fillBuffer(target, values) {
    buffers.push(gl.createBuffer());
    gl.bindBuffer(target, buffers.at(-1));
    gl.bufferData(target, values, gl.STATIC_DRAW);
  }

  const vertices = gl.createVertexArray();
  gl.bindVertexArray(vertices);
  for (const [location, values, size] of [[0, positions, 3], [1, uv, 2]]) {
    fillBuffer(gl.ARRAY_BUFFER, values);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, gl.FLOAT, false, 0, 0);
  }
  fillBuffer(gl.ELEMENT_ARRAY_BUFFER, indices);

  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, image);
  gl.generateMipmap(gl.TEXTURE_2D);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, wrapS);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);

  return {
    draw() {
      gl.bindVertexArray(vertices);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.drawElements(gl.TRIANGLES, indices.length, gl.UNSIGNED_INT, 0);
    },
    release() {
      buffers.forEach((buffer) => gl.deleteBuffer(buffer));
      gl.deleteVertexArray(vertices);
      gl.deleteTexture(texture);
    },
  };
}
