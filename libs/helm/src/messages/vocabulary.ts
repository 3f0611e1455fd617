/**
 * The words in which Helm, Go, kustomize and Kubernetes report errors, without their regular endings. A word that is
 * missing here is hidden when a release has secrets, so a gap costs readability and never a secret.
 */
const WORDS = `
a able abort about above absent absolute accept access according account accumulate action active actual add addition
additional address adjacent admission admissionregistration admit affinity after again against agent aggregate alias all
allocate allocation allow alone along alpha alphabetic alphanumeric already also alternative always ambiguous amount an
ancestor anchor and annotation another any anymore anything api apiextensions app appear application apply approve
archive are arg argument around array as ascend assert assign assignment associate associative assume at attach attempt
attribute auth authenticate authentication authority authorization authorize auto automatic autoscaler autoscaling
available avoid back backend backoff bad balancer base base32 base64 batch be because become been before begin beginning
behavior being belong below beta between beyond binary bind blank block body bool boolean both bound boundary bracket
break broken budget buffer build built builtin burstable busy but by byte cache calculate call came can cancel cannot
canonical capability capacity case cast cause cel cert certificate change char character chart check child choose cidr
claim class clause clean cleanup clear client close cluster clusterrole clusterrolebinding code collection colon column
combination combine comma command comment comparable compare comparison compatibility compatible compile complete
completion complex component compute concurrent condition config configmap configuration configure conflict conform
connect connection consecutive consider consist consistent constant constraint construct contain container content
context continue control controller conversion convert copy core correct correspond corrupt cost could couldn count cpu
crd create creation credential cron cronjob current custom customresourcedefinition cycle d daemon daemonset dash data
date day deadline decimal decision declare decode decrease decrypt default define definition delete deletion delimiter
deny depend dependency deploy deployment deprecate depth dereference descend describe desire destination detail detect
determine device dial dict did didn differ different digest digit dir directive directory disable disallow discover
discovery disk disruption divide dns do document does doesn domain don done dot double down driver drop dry due
duplicate duration during dynamic dynamically e each early effect either elect element else empty enable enclose encode
encounter end endpoint enforce enough ensure entity entry enum env environment eof ephemeral equal equivalent err error
escalation escape establish etc etcd etcdserver evaluate evaluation even event every evict exact example exceed except
exclude exclusive exec execute execution exhaust exist existence exit expand expansion expect expire explicit exponent
export expose express expression extension external extra extract extraneous fail failure false feature fetch few field
file fill filter final finalizer find finish first fit fix flag float float32 float64 flow follow for forbid forbidden
force form format found fqdn fraction from full fully func function further g gate gateway general generate get getting
give given global go got gotpl grace grant greater group guarantee gvk gzip gzipped had handle handler handshake happen
has hash have head header health held helm here hex hexadecimal high history hold hook horizontal
horizontalpodautoscaler host hostname hour how http https hyphen i id identical identifier identify identity if ignore
illegal image immediate immutable impersonate impersonation implement implicit import improper in include inclusive
incompatible incomplete inconsistent incorrect increase indent indentation index indicate indicator indirection
individual info information ingress ingressclass init initial initialize inject inline input insert inside install
installation instance instead insufficient int int16 int32 int64 int8 integer interface internal interpret interrupt
interval into intstr invalid invoke io ip ipaddress ipv4 ipv6 is isn issue it item iterate its itself job join json just
k8s keep key keyword kind know known kube kubeconfig kubectl kubelet kubernetes kustomization kustomize label lack large
last late later latest lead leader lease least leave left legal len length less letter level lifecycle like limit
limitrange line link list listen literal live liveness load local localhost locate location lock log long look lookup
loop lose lost low lower lowercase macro made main major make malformed manage manager mandatory manifest manual many
map mapped mapping mark marshal match max maximum may mean meet member memory merge message met meta metadata method
metric might millisecond min minimum minor minute misconfigured mismatch miss mode modify month more most mount much
multiple must mutate mutatingwebhookconfiguration mutual name namespace namespaced native near need negative neither
nest net network networking networkpolicy never new newline next nil no node non none nor normal not note nothing now
null num number numeric o obj object observe obtain occur occurred octal of off offset often old omit on once one only
opaque open openapi operand operate operation operator option optional or order ordinal origin original other otherwise
our out outdated output outside over overflow overlap override overwrite overwritten own owner ownership package pair
panic panicked parallel parameter paren parent parenthesis parse parser part partial pass patch path pattern payload
peer pem pending per percent percentage perform period permission permit permitted persistent persistentvolume
persistentvolumeclaim phase pipe pipeline place plain please plugin plural pod poddisruptionbudget point pointer policy
port position positional positive possible post pre precede precondition prefer preferred prefix prepare prerelease
prerequisite presence present preserve prevent previous print printf prior priority priorityclass private privilege
probe problem proceed process produce profile progress prohibit project proper property protect protocol provide
provision proxy prune public pull purge put pvc q qualify quantity query quota quote raft range rate raw rbac re reach
read readiness ready reason receive recognize recommend record recover recreate recursion recursive redundant ref refer
reference reflect refuse regex regexp register registry regular reject relate relative release releaseutil remain remote
remove render renderer repeat repetition replace replacement replica replicaset replicate report repository represent
request require requirement reserve reset resize resolve resource resourcequota respond response rest restart restore
restrict result retain retention retrieve retry return reuse review revision rfc right role rolebinding roll rollback
rollout root route rsa rule run running runtime s safe same satisfy save scalar scale scan schedule schema scheme scope
sctp seccomp second secret section security see seem segment select selector self semantic semicolon semver send sent
separate separator sequence serialize serve server service serviceaccount set setting several sh shall share short
shorter should shouldn shrink side sidecar sign signal signature simple since single size skip skipped slash slice small
so socket some something source space spec special specific specification specify split stable stale standard start
startup state stateful statefulset statement static status still stop stopped storage storageclass store str strategic
strategy stream strict string struct structural structure style sub subchart subdomain subject subpath subresource
subset substitute succeed success successful such suffix suitable supersede supply support sure suspend symbol sync
syntax sysctl system t tab tag take taken tar target tcp template temporary term terminate termination test text than
that the their them then there these they this those though three threshold through time timeout timestamp tls to
together token toleration too top topology total tpl trail transform transport trouble true try turn twice two txt type
udp uid uint uint32 uint64 uint8 unable unauthorized unavailable unclosed unconfined undeclared undefined under
underscore unexpected unhandled uninstall unique unit unknown unless unmarshal unmatched unquoted unreachable
unrecognized unrestricted unsafe unset unsigned unspecified unstructured unsupported unterminated until untyped unused
up update upgrade upper uppercase upstream uri url usage use user userinfo usual utf utf8 util v v1 v1alpha1 v1beta1 v2
valid validate validatingwebhookconfiguration validation value var variable verb verify version via violate violation
volume wait want warn warning was watch way we webhook week weight well were what whatever when where whether which
while whitespace whole whose why wildcard will window with within without won work workload would write written wrong
x509 yaml year yet you your zero zone
`;

const STEMS = new Set(WORDS.trim().split(/\s+/));

const ENDINGS: [RegExp, string][] = [
  [/(?:s|ed|ing|ly|er)$/, ''],
  [/(?:ed|ing|er)$/, 'e'],
  [/(?:ies|ied)$/, 'y'],
  [/es$/, ''],
];

/** Whether `word` is one that errors are written in, or is made of such words, as the names of Go's types are. */
export function isErrorWord(word: string): boolean {
  if (isListed(word.toLowerCase())) return true;
  const parts = word.split(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/);
  return parts.length > 1 && parts.every((part) => part.length > 1 && isListed(part.toLowerCase()));
}

function isListed(word: string): boolean {
  if (STEMS.has(word)) return true;
  return word.length > 3 && ENDINGS.some(([ending, stem]) => STEMS.has(word.replace(ending, stem)));
}
