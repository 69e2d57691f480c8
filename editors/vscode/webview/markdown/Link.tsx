import { computed } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../host";
import { state } from "../store";

// A run may create or delete files, so links are looked at again when it ends.
const running = computed(() => state.value?.running);

/** A link if the workspace has such a file, and otherwise its text alone. */
export function FileLink({ reference, children }: { reference: string; children: ComponentChildren }) {
  const [exists, setExists] = useState(false);
  const isRunning = running.value;
  useEffect(() => {
    void call("isFile", reference).then(({ result }) => setExists(result === true));
  }, [reference, isRunning]);
  if (!exists) return <>{children}</>;
  return (
    <button type="button" class="link" title={`Open ${reference}`} onClick={() => call("openFile", reference)}>
      {children}
    </button>
  );
}

function decoded(target: string): string {
  try {
    return decodeURIComponent(target);
  } catch {
    return target;
  }
}

/** Only web addresses and the workspace's files become links; `command:` and the like stay text. */
export function Link({ target, children }: { target: string; children: ComponentChildren }) {
  if (/^https?:\/\//i.test(target)) {
    return (
      <a href={target} title={target}>
        {children}
      </a>
    );
  }
  return <FileLink reference={target.startsWith("file:") ? target : decoded(target)}>{children}</FileLink>;
}
