{{- define "belay.refuse.image" }}
  {{- if not .Values.image.repository }}
    image.repository is empty. No image of Belay is published: build deploy/Dockerfile, push it, and name it there.
  {{- else if regexMatch "@|\\s|://|:[^/]*$" .Values.image.repository }}
    image.repository must be a name alone, such as registry.example.com/belay. A tag goes in image.tag, and a digest in image.digest.
  {{- end }}
{{- end }}

{{- define "belay.refuse.apps" }}
  {{- $known := list }}
  {{- range $path, $_ := .Files.Glob "apps/*.yaml" }}{{ $known = base $path | trimSuffix ".yaml" | append $known }}{{ end }}
  {{- range $name, $own := .Values.apps }}
    {{- if and $.Values.singleProcess (ne $name "deployer") }}
      {{- range omit ($own | default dict) "enabled" "extraRules" | keys | sortAlpha }}
        apps.{{ $name }}.{{ . }} would have no effect: with singleProcess, the Pod takes the values of apps.deployer. Move it there.
      {{- end }}
    {{- end }}
    {{- if not (has $name $known) }}
      apps.{{ $name }} is no app. There are: {{ join ", " $known }}.
    {{- end }}
  {{- end }}

  {{- range $name := $known }}
    {{- $otherwise := (include "belay.appFile" (list $ $name) | fromYaml).neededToEnforce }}
    {{- if and $otherwise (eq (toString $.Values.settings.flux) "enforce") (not (include "belay.isOn" (list $ $name))) }}
      settings.flux: enforce needs apps.{{ $name }}: without it, {{ $otherwise }}. Switch it on, or set settings.flux to observe.
    {{- end }}
  {{- end }}

  {{- $labels := concat (keys .Values.commonLabels) (keys .Values.nats.bundled.podLabels) }}
  {{- range $app := include "belay.apps" . | fromYamlArray }}
    {{- $labels = concat $labels (keys $app.values.podLabels) }}
    {{- range $needed, $otherwise := $app.needs }}
      {{- if not (include "belay.isOn" (list $ $needed)) }}
        apps.{{ $app.name }} needs apps.{{ $needed }}: without it, {{ $otherwise }}. Switch {{ $needed }} on, or {{ $app.name }} off.
      {{- end }}
    {{- end }}
    {{- if $app.values.env }}
      {{- $taken := list }}
      {{- range include "belay.env" (list $ $app) | fromYamlArray }}{{ $taken = append $taken .name }}{{ end }}
      {{- range $app.values.env }}
        {{- if has .name $taken }}
          env cannot have {{ .name }}, which the chart sets. Use the value under settings, nats or webhook that it comes from.
        {{- end }}
      {{- end }}
    {{- end }}
    {{- range $app.values.volumes }}
      {{- if has .name (list "scratch" "nats") }}
        volumes cannot have one named {{ .name }}, as the chart's own is. Choose another name.
      {{- end }}
    {{- end }}
    {{- if and $app.values.egress (not $.Values.networkPolicy.enabled) }}
      egress would limit nothing, since networkPolicy.enabled is false. Switch that on, or remove the rules.
    {{- end }}
  {{- end }}

  {{- $ours := include "belay.labels" (dict "Release" .Release "Chart" .Chart "Values" dict) | fromYaml }}
  {{- range $labels }}
    {{- if or (hasKey $ours .) (hasKey (include "belay.selector" "any" | fromYaml) .) }}
      commonLabels and podLabels cannot have {{ . }}, which the chart sets.
    {{- end }}
  {{- end }}
{{- end }}

{{/* What an app would exit for at start. */}}
{{- define "belay.refuse.settings" }}
  {{- $ranges := dict
    "settings.lease" (list "1s" "1h")
    "settings.renderTimeout" (list "1s" "1h")
    "settings.recheck" (list "50ms" "24h")
    "settings.retryMax" (list "50ms" "168h")
    "settings.stuckAfter" (list "1s" "168h")
    "settings.shutdownGrace" (list "0s" "24h")
    "webhook.certLifetime" (list (ternary "1h" "5s" .Values.webhook.certManager.enabled) "87600h")
  }}
  {{- range $path, $range := $ranges }}
    {{- $given := index $.Values (splitList "." $path | first) (splitList "." $path | last) }}
    {{- $value := include "belay.milliseconds" $given | int64 }}
    {{- if or (lt $value (include "belay.milliseconds" (first $range) | int64)) (gt $value (include "belay.milliseconds" (last $range) | int64)) }}
      {{ $path }} must be from {{ first $range }} to {{ last $range }}, not {{ $given }}.
    {{- end }}
  {{- end }}
  {{- $units := dict "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576.0 "Gi" 1073741824.0 "Ti" 1099511627776.0 }}
  {{- range include "belay.apps" . | fromYamlArray }}
    {{- $given := dig "settings" "renderMemory" $.Values.settings.renderMemory .values }}
    {{- $bytes := mulf (regexFind "^[0-9.]+" $given) (get $units (regexFind "[MGT]i?$" $given)) }}
    {{- if or (lt $bytes (mulf 128 $units.Mi)) (gt $bytes $units.Ti) }}
      settings.renderMemory must be from 128Mi to 1Ti, not {{ $given }}.
    {{- end }}
  {{- end }}
  {{- with .Values.settings.trustedNamespaces }}
    {{- if and (has "*" .) (gt (len .) 1) }}
      settings.trustedNamespaces has * beside other entries. Give it names, or * alone.
    {{- end }}
  {{- end }}
{{- end }}

{{- define "belay.refuse.webhook" }}
  {{- $webhook := .Values.webhook }}
  {{- $server := dict }}
  {{- range include "belay.deployments" . | fromYamlArray }}{{ if .webhook }}{{ $server = . }}{{ end }}{{ end }}
  {{- if eq $webhook.failurePolicy "Fail" }}
    {{- if not $server }}
      webhook.failurePolicy: Fail would refuse nothing, since the guard is off. Switch the guard on, or use Ignore.
    {{- else if lt (int $server.values.replicas) 2 }}
      webhook.failurePolicy: Fail needs apps.{{ ternary "deployer" $server.name $.Values.singleProcess }}.replicas of 2 or more: with fewer, guarded writes are refused whenever a node is drained.
    {{- end }}
  {{- end }}
  {{- if and (not $server) (not (include "belay.webhook.ownsCertificate" .)) }}
    webhook.certManager and webhook.existingSecret are for the guard, which is off. Switch it on, or unset them.
  {{- end }}
  {{- if eq (int $webhook.port) 8080 }}
    webhook.port cannot be 8080, where the guard serves its probes and metrics. Choose another.
  {{- end }}
  {{- if and $webhook.certManager.enabled $webhook.existingSecret }}
    webhook.certManager and webhook.existingSecret both give the guard its certificate. Choose one.
  {{- end }}
  {{- with $webhook.certManager.issuerRef }}
    {{- if not $webhook.certManager.enabled }}
      webhook.certManager.issuerRef would be ignored. Set webhook.certManager.enabled, or unset it.
    {{- else if not .name }}
      webhook.certManager.issuerRef needs a name.
    {{- end }}
  {{- end }}
{{- end }}

{{- define "belay.refuse.nats" }}
  {{- $mode := .Values.nats.mode }}
  {{- with .Values.nats.external }}
    {{- $server := "(nats|tls)://([\\w.-]+|\\[[0-9a-fA-F:]+\\])(:[0-9]{1,5})?" }}
    {{- if ne $mode "external" }}
      {{- if or .url .auth.secretName (ne .auth.method "none") .tls.caSecretName .tls.clientSecretName }}
        nats.external would be ignored, since nats.mode is {{ $mode }}. Set nats.mode to external.
      {{- end }}
    {{- else if not .url }}
      nats.mode: external needs nats.external.url. To run with no NATS, set nats.mode to none.
    {{- else if contains "@" .url }}
      nats.external.url has credentials, which every Deployment would show. Put them in a Secret, and name it in nats.external.auth.
    {{- else if not (regexMatch (printf "^%s(, ?%s)*$" $server $server) .url) }}
      nats.external.url must be nats://host[:port] or tls://host[:port], with commas between servers.
    {{- end }}
    {{- if and (ne .auth.method "none") (not .auth.secretName) }}
      nats.external.auth.method: {{ .auth.method }} needs nats.external.auth.secretName.
    {{- else if and (eq .auth.method "none") .auth.secretName }}
      nats.external.auth.secretName needs nats.external.auth.method: password, token or creds.
    {{- end }}
  {{- end }}
  {{- with .Values.nats.bundled }}
    {{- if and (ne $mode "bundled") (or .existingSecret .persistence.enabled) }}
      nats.bundled would be ignored, since nats.mode is {{ $mode }}. Unset its existingSecret and persistence.
    {{- else if and (eq $mode "bundled") (not (and .image.repository (or .image.tag .image.digest))) }}
      nats.bundled.image needs a repository, and a tag or a digest.
    {{- end }}
  {{- end }}
{{- end }}

{{/* Only with a cluster at hand: without one, Helm lists no kinds and makes up a version. */}}
{{- define "belay.refuse.cluster" }}
  {{- $apis := .Capabilities.APIVersions }}
  {{- if $apis.Has "v1/Pod" }}
    {{- if not (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
      Belay needs Kubernetes 1.30 or later, and this is {{ .Capabilities.KubeVersion.Version }}.
    {{- end }}
    {{- if not (or .Values.crds.install ($apis.Has "belay.dev/v1alpha1")) }}
      crds.install is false, and the cluster lacks Belay's CRDs. Apply deploy/crds first, or let the chart install them.
    {{- end }}
    {{- if and .Values.webhook.certManager.enabled (not ($apis.Has "cert-manager.io/v1")) }}
      webhook.certManager is enabled, and the cluster lacks cert-manager. Install it first, or let the guard make its own certificate.
    {{- end }}
  {{- end }}
{{- end }}
