import type { Chip } from "../../common/bridge";
import { Icon, IconButton } from "../controls";
import { images, mentions, withheld } from "./draft";

function ActiveFile({ file: { uri, label, range } }: { file: Chip }) {
  const sent = withheld.value !== uri;
  return (
    <button
      type="button"
      class="chip"
      aria-pressed={sent}
      aria-label={`Send ${label} with the message`}
      title={sent ? "Sent with your message. Click to leave it out." : "Left out. Click to send it with your message."}
      onClick={() => {
        withheld.value = sent ? uri : undefined;
      }}
    >
      <Icon name={sent ? (range ? "list-selection" : "file") : "eye-closed"} />
      <span class="clipped">{label}</span>
    </button>
  );
}

export function Attachments({ activeFile }: { activeFile?: Chip }) {
  return (
    <div class="chips">
      {activeFile && <ActiveFile file={activeFile} />}
      {mentions.value.map((file) => (
        <span class="chip" key={file.uri} title={file.label}>
          <Icon name="file" />
          <span class="clipped">{file.label.split("/").at(-1)}</span>
          <IconButton
            icon="close"
            label={`Remove ${file.label}`}
            onClick={() => {
              mentions.value = mentions.value.filter((other) => other !== file);
            }}
          />
        </span>
      ))}
      {images.value.map((image, at) => (
        <span class="chip" key={at}>
          <img src={`data:${image.mediaType};base64,${image.data}`} alt="" />
          Image {at + 1}
          <IconButton
            icon="close"
            label={`Remove image ${at + 1}`}
            onClick={() => {
              images.value = images.value.filter((other) => other !== image);
            }}
          />
        </span>
      ))}
    </div>
  );
}
