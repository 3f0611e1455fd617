import type { Values } from '@belay/values';

/** An object as it is written to a file or sent to the API server, without defaults. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: Values;
}

/** Something in a HelmRelease that the Release does not do. No message holds a value. */
export interface Loss {
  /** `Variable`: the field holds a `${VAR}`, and what takes its place depends on the value. */
  type: 'Unsupported' | 'UnknownField' | 'Invalid' | 'Variable';
  /** As in `spec.upgrade.force`. */
  field: string;
  message: string;
}

export function unknownField(field: string): Loss {
  return { type: 'UnknownField', field, message: 'Belay does not know this field.' };
}

/** Something that the user must know or provide, though no setting is lost. */
export interface Note {
  type:
    'Identity' | 'SourceController' | 'SourceNamespace' | 'Dependencies' | 'Storage' | 'InstallRetries' | 'NoEffect';
  field: string;
  message: string;
}

export interface Conversion {
  /** It has `adopt: true`. */
  release: Manifest;
  /** New objects that the Release needs: a HelmChart, where Flux made one of its own. */
  sources: Manifest[];
  losses: Loss[];
  notes: Note[];
}

/** Leaves out what is undefined, and the maps that this leaves empty. Only the top level is looked at. */
export function compact(fields: Values): Values | undefined {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
