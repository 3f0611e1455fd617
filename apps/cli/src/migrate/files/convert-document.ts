import type { FileConversion, Manifest } from '@belay/flux';
import { parseJson } from '@belay/k8s';
import { isValues, type Values } from '@belay/values';
import { formatData } from '../../terminal/output';
import { commentsOn } from '../print';
import { isList, objectsIn, type TextDocument } from './documents';
import { rewriteDocument } from './rewrite';

/** The text of a document, with Releases in place of its HelmReleases, and the sources that those need. */
export function convertDocument({ text, value }: TextDocument, conversions: Map<Values, FileConversion>): string {
  const own = objectsIn(value).flatMap((object) => conversions.get(object) ?? []);
  if (own.length === 0) return text;
  const objectsFor = (object: unknown): unknown[] => {
    const conversion = isValues(object) ? conversions.get(object) : undefined;
    if (conversion) return [conversion.release, ...conversion.sources].map(withoutEmptySpec);
    if (Array.isArray(object)) return [object.flatMap(objectsFor)];
    return [
      isValues(object) && isList(object)
        ? { ...object, kind: 'List', apiVersion: 'v1', items: object.items.flatMap(objectsFor) }
        : object,
    ];
  };
  const [edited, ...added] = objectsFor(value);

  const lineEnd = /\r\n?/.exec(text)?.[0] ?? '\n';
  const plain = text.replace(/\r\n?/g, '\n').replace(/(?<!\n)$/, '\n');
  if (parseJson(plain) !== undefined) {
    const whole = added.length > 0 ? { apiVersion: 'v1', kind: 'List', items: [edited, ...added] } : edited;
    return [...formatData('json', whole), ''].join(lineEnd);
  }
  const comments = commentsOn(own.flatMap(({ losses }) => losses)).map((comment) => `${comment}\n`);
  const texts = rewriteDocument(plain, value as Values, edited as Values, added as Values[]);
  return (comments.join('') + texts.join('---\n')).replaceAll('\n', lineEnd);
}

/** A patch may have nothing but metadata. */
function withoutEmptySpec(manifest: Manifest): object {
  const { spec, ...others } = manifest;
  return Object.keys(spec).length > 0 ? manifest : others;
}
