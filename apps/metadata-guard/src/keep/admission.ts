import { MetadataPolicies, type MetadataPolicy } from '@belay/api';
import { OwnNamespace, type App } from '@belay/controller';
import {
  isTerminating,
  metadataOnly,
  MutatingWebhookConfigurations,
  Namespaces,
  type Kept,
  type Log,
} from '@belay/k8s';
import type { AdmissionHandler } from '../admission/admission';
import { UNTOUCHED, type AdmissionRequest, type Admitted } from '../admission/review';
import type { FluxModes } from '../flux-modes';
import { WriteConfirmations, type AdmittedWrite } from './confirmations';
import { decide, patchOf } from './decide';
import { restoredMessage, warningsOf } from './messages';
import { isHelmRelease, policyFor, webhooksFor } from './policies';

/** Puts back what a rebuilt PUT would drop. It denies nothing. */
export function keepMetadata(app: App, modes: FluxModes): AdmissionHandler {
  const policies = app.watch(MetadataPolicies, { optional: true });
  const ownNamespace = new OwnNamespace(app);
  const confirmations = new WriteConfirmations(app);

  return {
    configuration: MutatingWebhookConfigurations,
    path: '/keep',

    async webhooks(signal) {
      const live = (await app.client.listIfServed(MetadataPolicies, { signal })) ?? [];
      // The configuration outlives Belay's namespace, and nobody would be left to answer or to remove it.
      const namespace = await app.client.get(metadataOnly(Namespaces), { name: app.settings.namespace }, { signal });
      const isStaying = namespace !== undefined && !isTerminating(namespace);
      return webhooksFor(specsOf(live), {
        flux: app.settings.flux,
        webhookFailurePolicy: isStaying ? app.settings.webhookFailurePolicy : 'Ignore',
        hasHelmReleases: !modes.isOffEverywhere,
      });
    },

    onChange(listener) {
      policies.onChange(listener);
      ownNamespace.onChange(listener);
      modes.onChange(listener);
    },

    async review(request, review) {
      const { object: sent, resource, namespace = '' } = request;
      const stored = request.oldObject ?? undefined;
      const policy = policyFor(resource, specsOf(policies.all()));
      if (!sent || !policy || request.subResource) return UNTOUCHED;
      // The mode comes from the stored object, because a rebuilt object lacks that annotation.
      if (isHelmRelease(resource) && (await modes.of(namespace, stored ?? sent, review)).mode === 'off')
        return UNTOUCHED;

      const decision = decide(sent, stored, policy);
      const { kept, admitted, skip } = decision;
      const patch = patchOf(sent, decision);
      // A stale write is about to be refused or reviewed again. It gets no warnings, which would outlive this try.
      if (stored && isStale(sent, stored)) return { outcome: 'stale', patch };
      if (stored && kept.length > 0 && decision.changes && !request.dryRun) {
        confirmations.expect(withEvent(app, review.log, request, { stored, admitted, kept }));
      }
      const outcome = kept.length > 0 ? 'kept' : skip === 'honoured' ? 'skipped' : UNTOUCHED.outcome;
      return { outcome, patch, warnings: warningsOf(decision) };
    },

    drain: (deadline) => confirmations.drain(deadline),
  };
}

/** With no version, or version 0, a write is unconditional. */
function isStale({ metadata: { resourceVersion = '' } }: Admitted, stored: Admitted): boolean {
  return !/^0*$/.test(resourceVersion) && resourceVersion !== stored.metadata.resourceVersion;
}

/** The write, with the event that is due if it is stored. */
function withEvent(
  { events }: App,
  log: Log,
  { kind: { kind }, resource, userInfo }: AdmissionRequest,
  { stored, admitted, kept }: { stored: Admitted; admitted: Admitted; kept: Kept[] },
): AdmittedWrite {
  const { namespace, name = '', uid = '' } = stored.metadata;
  const apiVersion = resource.group ? `${resource.group}/${resource.version}` : resource.version;
  const key = { namespace, name };
  const message = restoredMessage(kept, userInfo.username);
  return {
    kind: { apiVersion, kind, plural: resource.resource, namespaced: namespace !== undefined },
    key,
    replaces: stored.metadata,
    metadata: admitted.metadata,
    log,
    onStored() {
      log.info({}, message);
      const object = { kind, ...key, uid };
      events.publish({ type: 'metadata.restored', object, apiVersion, reason: 'MetadataRestored', message }, log);
    },
  };
}

function specsOf(policies: MetadataPolicy[]): MetadataPolicy['spec'][] {
  return policies.map(({ spec }) => spec);
}
