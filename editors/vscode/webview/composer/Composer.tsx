import { useEffect, useRef, useState } from "preact/hooks";
import type { PanelState } from "../../common/bridge";
import { Icon, IconButton, isSubmit } from "../controls";
import { call, onMessage } from "../host";
import { Attachments } from "./Attachments";
import { addImage, images, mentions, problem, text, withheld } from "./draft";
import { type Suggestion, SuggestionList, triggerAt, useSuggestions } from "./suggestions";
import { Footer, ModelPickers } from "./toolbar";

async function send({ activeFile }: PanelState): Promise<void> {
  const draft = { text: text.value, mentions: mentions.value, images: images.value };
  if (!draft.text.trim()) return;
  const active = activeFile && activeFile.uri !== withheld.value ? [activeFile] : [];
  const others = draft.mentions.filter(({ uri }) => !active.some((file) => file.uri === uri && !file.range));
  text.value = problem.value = "";
  mentions.value = [];
  images.value = [];
  const { failed } = await call("send", {
    message: draft.text.trim(),
    chips: [...active, ...others],
    images: draft.images,
  });
  if (!failed) return;
  text.value = [draft.text, text.value].filter(Boolean).join("\n");
  mentions.value = [...draft.mentions, ...mentions.value];
  images.value = [...draft.images, ...images.value];
}

function onPaste(event: ClipboardEvent): void {
  // Text copied from an office program comes with a picture of itself.
  if (!event.clipboardData || event.clipboardData.getData("text/plain")) return;
  for (const file of event.clipboardData.files) addImage(file);
}

export function Composer({ state }: { state: PanelState }) {
  const input = useRef<HTMLTextAreaElement>(null);
  const [trigger, setTrigger] = useState<string>();
  const { list, selected, move } = useSuggestions(trigger);
  const suggestion = list[selected];

  useEffect(() => onMessage("focus", () => input.current?.focus()), []);
  // When a card goes away with the focus in it, the focus comes back here.
  useEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) input.current?.focus();
  }, [state.questions[0]?.id, state.review?.files.length]);

  function pick({ word, file }: Suggestion) {
    const box = input.current;
    if (!box || !trigger) return;
    box.setRangeText(`${word} `, box.selectionEnd - trigger.length, box.selectionEnd, "end");
    text.value = box.value;
    if (file && !mentions.value.some(({ uri }) => uri === file.uri)) mentions.value = [...mentions.value, file];
    setTrigger(undefined);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing) return;
    if (suggestion && (event.key === "ArrowDown" || event.key === "ArrowUp")) move(event.key === "ArrowUp" ? -1 : 1);
    else if (suggestion && (isSubmit(event) || event.key === "Tab")) pick(suggestion);
    else if (suggestion && event.key === "Escape") setTrigger(undefined);
    else if (state.running && event.key === "Escape") void call("command", "stop");
    else if (isSubmit(event)) submit();
    else return;
    event.preventDefault();
  }

  function submit() {
    setTrigger(undefined);
    void send(state);
    input.current?.focus();
  }

  const isBlank = !text.value.trim();
  return (
    <>
      <div class="composer">
        {suggestion && <SuggestionList list={list} selected={selected} onPick={pick} />}
        <Attachments activeFile={state.running ? undefined : state.activeFile} />
        {problem.value && (
          <p class="problem small" role="alert">
            {problem.value}
          </p>
        )}
        <textarea
          ref={input}
          rows={2}
          aria-label="Message"
          aria-autocomplete="list"
          aria-controls={suggestion && "suggestions"}
          aria-activedescendant={suggestion && `suggestion-${selected}`}
          placeholder={state.running ? "Steer the agent…" : "Ask, or describe a change…"}
          value={text.value}
          onInput={({ currentTarget: box }) => {
            text.value = box.value;
            setTrigger(triggerAt(box.value, box.selectionEnd));
          }}
          onKeyDown={onKeyDown}
          onKeyUp={({ currentTarget: box }) => trigger && setTrigger(triggerAt(box.value, box.selectionEnd))}
          onClick={() => setTrigger(undefined)}
          onBlur={() => setTrigger(undefined)}
          onPaste={onPaste}
        />
        <div class="toolbar">
          <ModelPickers state={state} />
          <span class="grow" />
          {state.running && <IconButton icon="stop-circle" label="Stop" onClick={() => call("command", "stop")} />}
          {!(state.running && isBlank) && (
            <button
              type="button"
              class="icon-button send"
              title="Send (Enter)"
              aria-label="Send"
              disabled={isBlank}
              onClick={submit}
            >
              <Icon name="arrow-up" />
            </button>
          )}
        </div>
      </div>
      <Footer state={state} />
    </>
  );
}
