/** The message being written. Its text and files survive a reload. */

import { effect, signal } from "@preact/signals";
import type { Chip } from "../../common/bridge";
import type { Image } from "../../common/protocol";
import { vscode } from "../host";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGE_MB = 5;

const kept = vscode.getState() as { text: string; mentions: Chip[] } | undefined;

export const text = signal(kept?.text ?? "");
export const mentions = signal(kept?.mentions ?? []);
export const images = signal<Image[]>([]);
export const problem = signal("");
/** The active file that the user has chosen not to send. */
export const withheld = signal<string | undefined>(undefined);

effect(() => vscode.setState({ text: text.value, mentions: mentions.value }));

export function addImage(file: File): void {
  if (!IMAGE_TYPES.includes(file.type) || file.size > MAX_IMAGE_MB * 2 ** 20) {
    problem.value = `${file.name} was not attached: paste a PNG, JPEG, GIF or WebP image of up to ${MAX_IMAGE_MB} MB.`;
    return;
  }
  const reader = new FileReader();
  reader.onload = () => {
    images.value = [...images.value, { mediaType: file.type, data: String(reader.result).replace(/^[^,]*,/, "") }];
  };
  reader.readAsDataURL(file);
}
