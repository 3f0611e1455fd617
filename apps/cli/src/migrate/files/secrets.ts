import { isHelmRelease } from '@belay/flux';
import { isValues } from '@belay/values';
import { objectsIn, type TextDocument } from './documents';

const IN_TEXT = /\bkind["']?:\s*["']?Secret(?:Generator)?\b|\bsecretGenerator["']?:/;

/** Whether a document has the content of a Secret in the clear. A HelmRelease's own values are not secret. */
export function holdsSecret({ value, text, problem }: TextDocument): boolean {
  return problem ? IN_TEXT.test(text) : objectsIn(value).some((object) => !isHelmRelease(object) && isIn(object));
}

/** A Secret may also be generated or patched by a kustomization, or be a template inside another object. */
function isIn(value: unknown): boolean {
  if (typeof value === 'string') return IN_TEXT.test(value);
  if (Array.isArray(value)) return value.some(isIn);
  if (!isValues(value)) return false;
  const { kind, data, stringData, sops, secretGenerator, target, patch } = value;
  if (kind === 'Secret') return !sops && Boolean(data ?? stringData);
  if (kind === 'SecretGenerator' || secretGenerator) return true;
  return (isValues(target) && target.kind === 'Secret' && Boolean(patch)) || Object.values(value).some(isIn);
}
