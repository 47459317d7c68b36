/** Blocks as origins: a body is a map, and the nested blocks of one type are a list, as they are in a plan. */
import { isObject } from "../../../base/json.ts";
import type { Block } from "../../../hcl/ast.ts";
import { appendToBlock, insertBlock, isOpen, removeBlocks, removeItem, unfold } from "../../../hcl/insert.ts";
import { parse } from "../../../hcl/parse.ts";
import { type Data, enclose, printAssignment } from "../../../hcl/print.ts";
import { applySplices } from "../../../hcl/splice.ts";
import { attributeOf, blocksOf, referenceOf } from "../../../hcl/walk.ts";
import { isZero } from "../../../provider/values.ts";
import { concatenated } from "./calls.ts";
import { type Draft, pageIn, placeIn } from "./draft.ts";
import { type Frame, withNames } from "./frame.ts";
import {
  entriesIn,
  type ListOrigin,
  type MapOrigin,
  namespace,
  type Origin,
  opaque,
  refuse,
  removeEntry,
} from "./origin.ts";

export function blockOrigin(block: Block, frame: Frame): MapOrigin {
  const { draft, source } = frame;
  const { body } = block;
  const nested = (type: string): Block[] =>
    body.blocks.filter((inner) => (inner.type === "dynamic" ? inner.labels[0] : inner.type) === type);
  return {
    kind: "map",
    at: placeIn(source, block.start),
    get(name) {
      const attribute = attributeOf(body, name);
      if (attribute) return frame.follow(attribute.value, frame);
      const lists = nested(name).map((one) => (one.type === "dynamic" ? dynamic : single)(one, frame));
      if (!lists.every((list) => list.kind === "list")) return lists.find((list) => list.kind !== "list");
      return lists[0] && concatenated(lists[0].at, lists);
    },
    add: (name, value) => addToBlock(block, frame, (unit) => linesOf(name, value, unit, draft)),
    remove(name) {
      const index = body.attributes.findIndex((attribute) => attribute.name === name);
      const braces = { start: body.start - 1, end: body.end + 1 };
      if (index < 0) draft.editHcl(source, removeBlocks(source.text, nested(name)));
      else draft.editHcl(source, [removeItem(source.text, braces, body.attributes, index)]);
    },
  };
}

/** Adds lines at the end of a block, which is first given lines of its own if it stands on one. */
export function addToBlock(block: Block, frame: Frame, lines: (unit: string) => string[]): void {
  const { draft, source } = frame;
  const page = pageIn(source, block.start);
  if (isOpen(page, block)) {
    draft.editHcl(source, appendToBlock(page, block, lines(page.unit), []));
    return;
  }
  const splices = unfold(page, block);
  const text = splices && applySplices(source.text, splices);
  const opened = text && blockAt(parse(text, source.filename).body.blocks, block.start);
  if (!splices || !opened) refuse(placeIn(source, block.start), `the ${block.type} block has no line to add to`);
  draft.editHcl(source, splices);
  addToBlock(opened, { ...frame, source: draft.open(source.filename) ?? source }, lines);
}

function blockAt(blocks: Block[], start: number): Block | undefined {
  const around = blocks.find((block) => block.start <= start && start < block.end);
  return around === undefined || around.start === start ? around : blockAt(around.body.blocks, start);
}

function single(block: Block, frame: Frame): ListOrigin {
  const { draft, source } = frame;
  return {
    kind: "list",
    at: placeIn(source, block.start),
    items: [blockOrigin(block, frame)],
    insert(index, value) {
      const page = pageIn(source, block.start);
      const lines = linesOf(block.type, [value], page.unit, draft);
      draft.editHcl(source, [insertBlock(page, block, index === 0 ? "before" : "after", lines)]);
    },
    remove: () => draft.editHcl(source, removeBlocks(source.text, [block])),
  };
}

function dynamic(block: Block, frame: Frame): Origin {
  const at = placeIn(frame.source, block.start);
  const [type = ""] = block.labels;
  const [content] = blocksOf(block.body, "content");
  const [forEach, iterator] = ["for_each", "iterator"].map((name) => attributeOf(block.body, name)?.value);
  const collection = forEach && frame.follow(forEach, frame);
  const entries = collection && entriesIn(collection);
  if (!content || !collection || !entries) {
    return opaque(at, `${type} is a dynamic block, and what it goes through is not written out`);
  }
  const name = (iterator && referenceOf(iterator)?.[0]) ?? type;
  const items = entries.map(([key, value]) => {
    const members: Record<string, Origin> = { key: opaque(at, `the value is ${name}.key`, () => key), value };
    return blockOrigin(content, withNames(frame, { [name]: namespace(at, (member) => members[member]) }));
  });
  return {
    kind: "list",
    at,
    items,
    insert(index, value) {
      const page = pageIn(frame.source, block.start);
      if (index > 0 && index < items.length) refuse(at, `the new ${type} lies among those of a dynamic block`);
      const side = index < items.length ? "before" : "after";
      frame.draft.editHcl(frame.source, [
        insertBlock(page, block, side, linesOf(type, [value], page.unit, frame.draft)),
      ]);
    },
    remove: (index) => removeEntry(collection, entries[index]?.[0]),
  };
}

/** A plan shows blocks as a list of objects, with a zero value for each attribute that is not set. */
function linesOf(name: string, value: Data, unit: string, draft: Draft): string[] {
  if (!areBlocks(value)) {
    const isCount = name === "replicas" && /^\d+$/.test(String(value));
    return printAssignment(name, isCount ? Number(value) : value, unit);
  }
  return value.flatMap((body) => {
    const order = ([inner, item]: [string, Data]): number => (inner === "name" ? 0 : areBlocks(item) ? 2 : 1);
    const lines = Object.entries(body)
      .filter(
        ([inner, item]) => !isZero(item) || (typeof item !== "object" && draft.manner.writesZero(name, inner, item)),
      )
      .sort((a, b) => order(a) - order(b))
      .flatMap(([inner, item]) => linesOf(inner, item, unit, draft));
    // Every container has `resources`, while another empty block, such as `empty_dir`, says something.
    if (lines.length === 0) return name === "resources" ? [] : [`${name} {}`];
    return enclose(`${name} {`, lines, "}", unit);
  });
}

function areBlocks(value: Data): value is Record<string, Data>[] {
  return Array.isArray(value) && value.length > 0 && value.every(isObject);
}
