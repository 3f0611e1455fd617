export { isAhead, membersOfEntry, pinOf, releasesOfEntry, revisionOfStage, type InstanceMember } from './entry/member';
export {
  bindingOf,
  entryTemplateProblem,
  INSTANCE_POLICY,
  instanceRelease,
  isEditedSince,
  isUpToDate,
  retiredLabels,
  specDigest,
  underPrefix,
  type Placement,
} from './entry/release';
export { approvalNameOf, describeMembers, describeRollout, READY_IN_PHASE } from './messages';
export { isHeld, memberStatusOf, stampAnnotation, stampOf, type Member, type Stamp } from './rules/member';
export { maxUnavailableOf } from './rules/places';
export { decideRollout, type RolloutDecision } from './rules/rollout';
export { selects, stageIndexOf, stagesOf } from './rules/selector';
export { TemplateError } from './rules/variables';
export {
  CAPI_CLUSTERS,
  clusterOf,
  hasKubeconfig,
  listCandidates,
  matchingClusters,
  NOT_HELM_STORAGE,
  SECRET_METADATA,
  type Cluster,
} from './set/clusters';
export {
  deletionDigestOf,
  digestOf,
  memberOf,
  pinnedVersionOf,
  rangedChartOf,
  releaseFor,
  releaseNameOf,
  setLinkOf,
  templateOf,
  templateProblem,
  type Rendered,
  type SetTemplate,
} from './set/release';
export { storeStatus } from './status';
