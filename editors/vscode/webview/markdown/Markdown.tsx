import MarkdownIt, { type Token } from "markdown-it";
import { Fragment, type VNode } from "preact";
import { useRef } from "preact/hooks";
import { elements } from "./elements";

const parser = MarkdownIt({ html: false, linkify: true });
// Names such as `setup.py` are files here, not sites.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
// Link decides what a target may be, and shows the rest as text.
parser.validateLink = () => true;

function topLevelBlocks(tokens: Token[]): Token[][] {
  const blocks: Token[][] = [];
  for (const token of tokens) {
    if (token.level === 0 && token.nesting >= 0) blocks.push([]);
    blocks.at(-1)?.push(token);
  }
  return blocks;
}

/** Parses a growing text. Blocks that more text cannot change are parsed and drawn only once. */
class GrowingDocument {
  private settledText = "";
  private settled: VNode[] = [];

  render(text: string, streaming: boolean): VNode[] {
    // A link's definition may come after its use, so such a text is parsed whole at its end.
    if (!text.startsWith(this.settledText) || (!streaming && /^ {0,3}\[[^\]\n]+\]:/m.test(text))) {
      this.settledText = "";
      this.settled = [];
    }
    const rest = text.slice(this.settledText.length);
    const blocks = topLevelBlocks(parser.parse(rest, {}));
    const first = this.settled.length;
    const drawn = [
      ...this.settled,
      ...blocks.map((block, at) => <Fragment key={first + at}>{elements(block)}</Fragment>),
    ];
    // The last block may yet turn out to belong to the one before it, as the next item of a list does.
    const openLine = blocks.at(-2)?.[0]?.map?.[0];
    if (openLine && blocks.length > 2) {
      this.settledText += `${rest.split("\n", openLine).join("\n")}\n`;
      this.settled = drawn.slice(0, -2);
    }
    return drawn;
  }
}

export function Markdown({ text, streaming }: { text: string; streaming: boolean }) {
  const document = useRef(new GrowingDocument());
  return <div class="markdown">{document.current.render(text.replace(/\r\n?/g, "\n"), streaming)}</div>;
}
