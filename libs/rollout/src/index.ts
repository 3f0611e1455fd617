export { isAhead, membersOfEntry, pinOf, releasesOfEntry, revisionOfStage, type InstanceMember } from './entry/member';
export {
  bindingOf,
  INSTANCE_POLICY,
  instanceRelease,
  isEditedSince,
  isUpToDate,
  retiredLabels,
  specDigest,
  underPrefix,
  type Placement,
} from './entry/release';
export { entryTemplateProblem } from './entry/template';
export { approvalNameOf, describeMembers, describeRollout, UNFINISHED } from './messages';
export {
  ABSENT,
  isHeld,
  memberStatusOf,
  stampAnnotation,
  stampOf,
  type Member,
  type MemberState,
  type Stamp,
} from './rules/member';
export { decideRollout, maxUnavailableOf, type RolloutDecision, type RolloutFacts } from './rules/rollout';
export { selects, stageIndexOf, stagesOf } from './rules/selector';
export { fillSpec, TemplateError, type Variables } from './rules/variables';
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
