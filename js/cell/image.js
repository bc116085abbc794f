// `image`: shows the model a picture.

import { Error, TypeError, execute } from "./builtins.js";
import { ops } from "./ops.js";
import { request } from "./requests.js";

const IMAGE_TYPE = /^image\/[\w.+-]{1,64}$/;
const JPEG_PATH = /\.jpg$/;

/**
 * The item keeps its place in the output; the picture itself is too large for that, and goes as a request.
 * @param {any} picture
 */
export function image(picture) {
  const path = picture?.imagePath ?? picture?.path;
  const isPath = typeof path === "string" && picture.data === undefined;
  const { data, mimeType } = isPath
    ? { data: path, mimeType: execute(JPEG_PATH, path) ? "image/jpeg" : "image/png" }
    : (picture ?? {});
  if (typeof data !== "string" || data === "" || typeof mimeType !== "string" || !execute(IMAGE_TYPE, mimeType)) {
    throw new TypeError(
      'image needs the details of a screenshot or labelled snapshot, or an MCP image block: { type: "image", data: BASE64, mimeType: "image/png" }.',
    );
  }
  const addItem = () => ops.op_output(`{"type":"image","mimeType":"${mimeType}"}`);
  return request({ showImage: { mimeType, isPath } }, () => data, () => undefined, new Error(), addItem);
}
