// Reads the binary glTF that the server writes: indexed, textured triangles, tightly packed, with no transforms.

const ARRAYS = { 5125: Uint32Array, 5126: Float32Array };
const JSON_START = 20; // after the file's header and the first chunk's
const CHUNK_HEADER = 8;

/** Returns [{positions, uv, indices, image, wrapS, low, high}]. `low` and `high` are the corners of a part's box. */
export async function readGlb(buffer) {
  const jsonLength = new DataView(buffer).getUint32(12, true);
  const gltf = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, JSON_START, jsonLength)));
  const binaryStart = JSON_START + jsonLength + CHUNK_HEADER;

  function bytes(bufferView) {
    const { byteOffset = 0, byteLength } = gltf.bufferViews[bufferView];
    return buffer.slice(binaryStart + byteOffset, binaryStart + byteOffset + byteLength);
  }

  function values(accessor) {
    const { bufferView, componentType } = gltf.accessors[accessor];
    return new ARRAYS[componentType](bytes(bufferView));
  }

  async function readPart({ attributes, indices, material }) {
    const { min, max } = gltf.accessors[attributes.POSITION];
    const texture = gltf.textures[gltf.materials[material].pbrMetallicRoughness.baseColorTexture.index];
    const { bufferView, mimeType } = gltf.images[texture.source];
    return {
      positions: values(attributes.POSITION),
      uv: values(attributes.TEXCOORD_0),
      indices: values(indices),
      image: await createImageBitmap(new Blob([bytes(bufferView)], { type: mimeType })),
      wrapS: gltf.samplers[texture.sampler].wrapS,
      low: min,
      high: max,
    };
  }

  return Promise.all(gltf.meshes.flatMap((mesh) => mesh.primitives).map(readPart));
}
