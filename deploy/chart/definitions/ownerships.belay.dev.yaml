# Written by `npm run generate` from libs/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ownerships.belay.dev
spec:
  group: belay.dev
  scope: Cluster
  names:
    kind: Ownership
    listKind: OwnershipList
    plural: ownerships
    singular: ownership
    categories:
      - belay
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Kind
          type: string
          jsonPath: .spec.owner.kind
        - name: Namespace
          type: string
          jsonPath: .spec.owner.namespace
        - name: Owner
          type: string
          jsonPath: .spec.owner.name
        - name: Phase
          type: string
          jsonPath: .spec.phase
        - name: Operation
          type: string
          jsonPath: .spec.lock.operation
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Cluster
          type: string
          jsonPath: .spec.release.cluster
          priority: 1
        - name: Replica
          type: string
          jsonPath: .spec.lock.replica
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                release:
                  type: object
                  properties:
                    cluster:
                      type: string
                      description: "`local`, or the UID of a remote cluster's `kube-system`."
                    namespace:
                      type: string
                      description: The namespace of Helm's storage.
                    name:
                      type: string
                      description: The name of the Helm release.
                  required:
                    - cluster
                    - namespace
                    - name
                  description: The Helm release.
                scope:
                  description: The tenant namespace that this record is confined to, when a tenant brings its own kubeconfig.
                  type: string
                owner:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: Its kind.
                    namespace:
                      type: string
                      description: Its namespace.
                    name:
                      type: string
                      description: Its name.
                    uid:
                      type: string
                      description: Its UID. A new UID under the same name rebinds.
                  required:
                    - kind
                    - namespace
                    - name
                    - uid
                  description: The one object that may drive the release; of an orphan, the last one that did.
                phase:
                  type: string
                  enum:
                    - Owned
                    - Releasing
                    - Orphaned
                  description: "`Releasing`: the owner is leaving with no successor. `Orphaned`: it left, and something stayed."
                targetNamespace:
                  description: Where a HelmRelease has the release's objects, if that is not the namespace of Helm's storage.
                  type: string
                fluxRevision:
                  description: The UID of the Secret of the last revision that Flux made. Owner labels up to it do not count.
                  type: string
                releasedAt:
                  description: When the phase became `Releasing`.
                  type: string
                  format: date-time
                leftovers:
                  description: What a deletion left behind.
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                        description: Its API version.
                      kind:
                        type: string
                        description: Its kind.
                      namespace:
                        description: Its namespace, if its kind has one.
                        type: string
                      name:
                        type: string
                        description: Its name.
                    required:
                      - apiVersion
                      - kind
                      - name
                unlistedLeftovers:
                  description: How many more leftovers did not fit the record.
                  type: integer
                orphaned:
                  description: How the release was orphaned.
                  type: object
                  properties:
                    at:
                      type: string
                      format: date-time
                      description: When.
                    because:
                      type: string
                      description: Why.
                  required:
                    - at
                    - because
                previousOwner:
                  description: "During a hand-over: the leaving owner, who keeps its finalizer."
                  type: object
                  properties:
                    kind:
                      type: string
                      description: Its kind.
                    namespace:
                      type: string
                      description: Its namespace.
                    name:
                      type: string
                      description: Its name.
                    uid:
                      type: string
                      description: Its UID. A new UID under the same name rebinds.
                  required:
                    - kind
                    - namespace
                    - name
                    - uid
                inheritedStamp:
                  description: "During a hand-over: the owner label on Helm's storage that the owner may treat as its own."
                  type: string
                access:
                  description: How the owner reaches the release. Kept for when the owner is gone.
                  type: object
                  properties:
                    user:
                      description: The user that is impersonated.
                      type: string
                    kubeConfig:
                      description: Where the kubeconfig of a remote cluster is.
                      type: object
                      properties:
                        namespace:
                          type: string
                          description: The Secret's namespace.
                        name:
                          type: string
                          description: The Secret's name.
                        key:
                          type: string
                          description: The key in its data.
                      required:
                        - namespace
                        - name
                        - key
                deletionPolicy:
                  description: The owner's policy, if it is `Orphan`. Kept for when the owner is gone.
                  type: string
                  enum:
                    - Uninstall
                    - Orphan
                lock:
                  description: Held by whoever changes Helm's storage. The owner changes only while it is free.
                  type: object
                  properties:
                    replica:
                      type: string
                      description: The process that holds the lock, and the name of its Lease.
                    operation:
                      type: string
                      enum:
                        - install
                        - upgrade
                        - rollback
                        - test
                        - uninstall
                        - repair
                        - settle
                        - stamp
                        - drift correction
                        - CRD update
                      description: What it does. `settle` syncs this record with Helm's storage, and `stamp` sets the owner label there.
                    since:
                      type: string
                      format: date-time
                      description: When it took the lock.
                    digest:
                      description: The digest of the inputs that it deploys.
                      type: string
                    revision:
                      description: The revision that an install, an upgrade or a rollback makes, or that is tested.
                      type: integer
                  required:
                    - replica
                    - operation
                    - since
                lastRun:
                  description: Belay's last rollback or uninstall. It marks what that left unfinished as Belay's.
                  type: object
                  properties:
                    operation:
                      type: string
                      description: "`rollback` or `uninstall`."
                    revision:
                      description: The revision that it expected to make.
                      type: integer
                    until:
                      type: string
                      format: date-time
                      description: When its lock was freed or replaced.
                  required:
                    - operation
                    - until
                confirmedAs:
                  description: This record's UID when a live owner last used it. If that differs, it comes from a backup.
                  type: string
                intent:
                  description: "Covers a first install until its finalizer is on: lets Belay remove it if the owner vanishes."
                  type: object
                  properties:
                    recordUid:
                      type: string
                      description: This record's UID, which a restore from backup changes.
                    crdUid:
                      type: string
                      description: The Release CRD's UID, which deleting the CRD changes.
                    policy:
                      type: string
                      enum:
                        - Uninstall
                        - Orphan
                      description: The owner's deletion policy.
                    skipHooks:
                      type: boolean
                      description: The owner's `deletion.skipHooks`.
                    timeout:
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('0s')
                          message: must be a duration of at least 0s, such as 90s or 1h30m
                      description: The owner's timeout.
                  required:
                    - recordUid
                    - crdUid
                    - policy
                    - skipHooks
                    - timeout
                attempts:
                  description: Failed attempts to deploy or to uninstall.
                  type: object
                  properties:
                    of:
                      type: string
                      description: A hash of what was attempted. Other inputs start afresh.
                    failures:
                      type: integer
                      description: How many attempts in a row failed.
                    failedRevisions:
                      description: How many of them left a failed revision.
                      type: integer
                    revision:
                      description: The revision that the last failure left, if it left one.
                      type: integer
                    rollback:
                      description: The rollback of that revision.
                      type: object
                      properties:
                        to:
                          type: integer
                          description: The revision that it goes back to.
                        revision:
                          type: integer
                          description: The revision that it expects to make.
                        phase:
                          description: Whether it has ended, and how.
                          type: string
                          enum:
                            - Running
                            - Succeeded
                            - Failed
                        outcome:
                          description: How it ended, in words.
                          type: string
                        chartVersion:
                          description: The chart version that it deployed.
                          type: string
                      required:
                        - to
                        - revision
                    reason:
                      type: string
                      description: The reason of the last failure.
                    cause:
                      description: The cause of the last failure.
                      type: object
                      properties:
                        type:
                          type: string
                          description: What kind of cause it is, such as `HookFailed` or `PermissionMissing`.
                        object:
                          description: The object that it is about.
                          type: object
                          properties:
                            apiVersion:
                              type: string
                              description: Its API version.
                            kind:
                              type: string
                              description: Its kind.
                            namespace:
                              description: Its namespace, if its kind has one.
                              type: string
                            name:
                              type: string
                              description: Its name.
                          required:
                            - apiVersion
                            - kind
                            - name
                        isForeign:
                          description: Whether the running hook belongs to a revision that Belay is not running, and so never stops.
                          type: boolean
                        user:
                          description: The user that lacks the permission, unless that is a kubeconfig's own.
                          type: string
                        permission:
                          description: The permission that is missing.
                          type: object
                          properties:
                            verb:
                              type: string
                              description: The verb.
                            group:
                              type: string
                              description: The API group.
                            resource:
                              type: string
                              description: The resource.
                            namespace:
                              description: The namespace, unless it is needed across the cluster.
                              type: string
                          required:
                            - verb
                            - group
                            - resource
                        permissions:
                          description: All that are missing, if there are several.
                          type: array
                          items:
                            type: object
                            properties:
                              verb:
                                type: string
                                description: The verb.
                              group:
                                type: string
                                description: The API group.
                              resource:
                                type: string
                                description: The resource.
                              namespace:
                                description: The namespace, unless it is needed across the cluster.
                                type: string
                            required:
                              - verb
                              - group
                              - resource
                        summary:
                          description: The cause alone, where the message goes on to give commands or to say what Belay does next.
                          type: string
                      required:
                        - type
                    message:
                      type: string
                      description: The message of the last failure.
                    nextAt:
                      type: string
                      format: date-time
                      description: When the next attempt is due.
                    denied:
                      description: The permission that was missing. Granting it brings the next attempt forward.
                      type: object
                      properties:
                        verb:
                          type: string
                          description: The verb.
                        group:
                          type: string
                          description: The API group.
                        resource:
                          type: string
                          description: The resource.
                        namespace:
                          description: The namespace, unless it is needed across the cluster.
                          type: string
                      required:
                        - verb
                        - group
                        - resource
                  required:
                    - of
                    - failures
                    - reason
                    - message
                    - nextAt
                plan:
                  description: The upgrade that needs approval, until it is deployed.
                  type: object
                  properties:
                    id:
                      type: string
                      description: Names the inputs that it was made from. It is random, so it tells nothing of them.
                    chartVersion:
                      type: string
                      description: The chart version that it deploys.
                    summary:
                      type: string
                      description: How many objects it deletes, changes and so on.
                    changes:
                      type: array
                      items:
                        type: object
                        properties:
                          action:
                            type: string
                            enum:
                              - Delete
                              - Recreate
                              - TakeOver
                              - Change
                              - Create
                              - Keep
                            description: "`Keep`: the chart no longer has it, and it holds data or asks to stay."
                          object:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                                description: Its API version.
                              kind:
                                type: string
                                description: Its kind.
                              namespace:
                                description: Its namespace, if its kind has one.
                                type: string
                              name:
                                type: string
                                description: Its name.
                            required:
                              - apiVersion
                              - kind
                              - name
                            description: The object.
                        required:
                          - action
                          - object
                      description: The first 30 objects that do not stay as they are, the gravest first. `belay diff` shows them all.
                    hooks:
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                          kind:
                            type: string
                            description: Its kind.
                          namespace:
                            description: Its namespace, if its kind has one.
                            type: string
                          name:
                            type: string
                            description: Its name.
                        required:
                          - apiVersion
                          - kind
                          - name
                      description: The first 10 hooks that it runs.
                    isPartial:
                      description: Whether the chart renders only once its new CRDs exist, so that just those are listed.
                      type: boolean
                    of:
                      type: string
                      description: A hash of what an approval of it covers. Other inputs get another `id`.
                    basis:
                      type: string
                      description: A hash of what else it rests on. When that changes, it is made again.
                  required:
                    - id
                    - chartVersion
                    - summary
                    - changes
                    - hooks
                    - of
                    - basis
                journal:
                  description: How far the newest operation has come, until it has succeeded.
                  type: object
                  properties:
                    operation:
                      type: string
                      enum:
                        - install
                        - upgrade
                        - rollback
                        - test
                        - delete
                      description: What is being done.
                    revision:
                      type: integer
                      description: The revision that it makes, tests or uninstalls.
                    uid:
                      description: The UID of the revision's Secret. Numbers start again after an uninstall.
                      type: string
                    retry:
                      description: A hash of the annotation `belay.dev/retry` when the revision was rendered.
                      type: string
                    description:
                      description: The revision's description while it is pending.
                      type: string
                    step:
                      type: string
                      enum:
                        - pre hooks
                        - apply
                        - wait
                        - post hooks
                        - done
                      description: The step that comes next. In an uninstall, `apply` deletes the objects and runs the post-delete hooks.
                    deadline:
                      type: number
                      description: When the wait for the objects times out, in milliseconds since 1970.
                    hooks:
                      type: array
                      items:
                        type: object
                        properties:
                          event:
                            type: string
                            description: Its event, such as `pre-upgrade`.
                          index:
                            type: integer
                            description: Its position among the hooks of the event.
                          object:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                                description: Its API version.
                              kind:
                                type: string
                                description: Its kind.
                              namespace:
                                description: Its namespace, if its kind has one.
                                type: string
                              name:
                                type: string
                                description: Its name.
                            required:
                              - apiVersion
                              - kind
                              - name
                            description: Its object.
                          phase:
                            type: string
                            enum:
                              - Running
                              - Succeeded
                              - Failed
                            description: It is `Running` from before its object is made, and stays so after its timeout.
                          startedAt:
                            type: number
                            description: When it started, in milliseconds since 1970.
                          completedAt:
                            type: number
                            description: When it ended, in milliseconds since 1970.
                          deadline:
                            type: number
                            description: When it times out, in milliseconds since 1970.
                          uid:
                            description: The UID of the object that gave the outcome. A delete policy deletes no other.
                            type: string
                          message:
                            description: Why it failed, which a deleted object can no longer tell.
                            type: string
                        required:
                          - event
                          - index
                          - object
                          - phase
                          - startedAt
                      description: The hooks that have been started.
                    earlierHooks:
                      description: The hook Jobs and Pods that an earlier operation may have left unfinished.
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                          kind:
                            type: string
                            description: Its kind.
                          namespace:
                            description: Its namespace, if its kind has one.
                            type: string
                          name:
                            type: string
                            description: Its name.
                        required:
                          - apiVersion
                          - kind
                          - name
                    skips:
                      description: "Which hooks are left out: all, or the pre-install hooks that are not pre-upgrade hooks too."
                      type: string
                      enum:
                        - all hooks
                        - install-only hooks
                    completedJobs:
                      description: The Jobs with a TTL that have completed, and may be gone.
                      type: array
                      items:
                        type: string
                    takenOver:
                      description: The objects that the revision takes over.
                      type: array
                      items:
                        type: string
                    created:
                      description: "With `cleanupOnFail`: the positions, in the manifest, of the objects that the revision creates."
                      type: array
                      items:
                        type: integer
                    crdNames:
                      description: The names of the CRDs in the chart's `crds/`.
                      type: array
                      items:
                        type: string
                    pruned:
                      description: The first of the objects that the revision prunes.
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                          kind:
                            type: string
                            description: Its kind.
                          namespace:
                            description: Its namespace, if its kind has one.
                            type: string
                          name:
                            type: string
                            description: Its name.
                        required:
                          - apiVersion
                          - kind
                          - name
                    hooksLeft:
                      description: The objects of hooks that an uninstall leaves.
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                          kind:
                            type: string
                            description: Its kind.
                          namespace:
                            description: Its namespace, if its kind has one.
                            type: string
                          name:
                            type: string
                            description: Its name.
                        required:
                          - apiVersion
                          - kind
                          - name
                    failure:
                      description: Why the attempt failed. In an uninstall, it is the hook that failed and did not stop it.
                      type: object
                      properties:
                        cause:
                          type: object
                          properties:
                            type:
                              type: string
                              description: What kind of cause it is, such as `HookFailed` or `PermissionMissing`.
                            object:
                              description: The object that it is about.
                              type: object
                              properties:
                                apiVersion:
                                  type: string
                                  description: Its API version.
                                kind:
                                  type: string
                                  description: Its kind.
                                namespace:
                                  description: Its namespace, if its kind has one.
                                  type: string
                                name:
                                  type: string
                                  description: Its name.
                              required:
                                - apiVersion
                                - kind
                                - name
                            isForeign:
                              description: Whether the running hook belongs to a revision that Belay is not running, and so never stops.
                              type: boolean
                            user:
                              description: The user that lacks the permission, unless that is a kubeconfig's own.
                              type: string
                            permission:
                              description: The permission that is missing.
                              type: object
                              properties:
                                verb:
                                  type: string
                                  description: The verb.
                                group:
                                  type: string
                                  description: The API group.
                                resource:
                                  type: string
                                  description: The resource.
                                namespace:
                                  description: The namespace, unless it is needed across the cluster.
                                  type: string
                              required:
                                - verb
                                - group
                                - resource
                            permissions:
                              description: All that are missing, if there are several.
                              type: array
                              items:
                                type: object
                                properties:
                                  verb:
                                    type: string
                                    description: The verb.
                                  group:
                                    type: string
                                    description: The API group.
                                  resource:
                                    type: string
                                    description: The resource.
                                  namespace:
                                    description: The namespace, unless it is needed across the cluster.
                                    type: string
                                required:
                                  - verb
                                  - group
                                  - resource
                            summary:
                              description: The cause alone, where the message goes on to give commands or to say what Belay does next.
                              type: string
                          required:
                            - type
                          description: Its cause.
                        message:
                          type: string
                          description: Its message.
                      required:
                        - cause
                        - message
                    isRetry:
                      description: Whether the revision has failed before, so that a failed Job is made again.
                      type: boolean
                    isCounted:
                      description: Whether `attempts` has counted the failure.
                      type: boolean
                  required:
                    - operation
                    - revision
                    - step
                    - hooks
                crds:
                  description: "What became of the chart's `crds/`. Unset: as under `Create`."
                  type: object
                  properties:
                    policy:
                      type: string
                      description: The `spec.crds` that they were last applied under.
                    differing:
                      description: The CRDs that differ from the chart's, and were left as they are.
                      type: array
                      items:
                        type: string
                    cause:
                      description: Why they could not be applied.
                      type: object
                      properties:
                        type:
                          type: string
                          description: What kind of cause it is, such as `HookFailed` or `PermissionMissing`.
                        object:
                          description: The object that it is about.
                          type: object
                          properties:
                            apiVersion:
                              type: string
                              description: Its API version.
                            kind:
                              type: string
                              description: Its kind.
                            namespace:
                              description: Its namespace, if its kind has one.
                              type: string
                            name:
                              type: string
                              description: Its name.
                          required:
                            - apiVersion
                            - kind
                            - name
                        isForeign:
                          description: Whether the running hook belongs to a revision that Belay is not running, and so never stops.
                          type: boolean
                        user:
                          description: The user that lacks the permission, unless that is a kubeconfig's own.
                          type: string
                        permission:
                          description: The permission that is missing.
                          type: object
                          properties:
                            verb:
                              type: string
                              description: The verb.
                            group:
                              type: string
                              description: The API group.
                            resource:
                              type: string
                              description: The resource.
                            namespace:
                              description: The namespace, unless it is needed across the cluster.
                              type: string
                          required:
                            - verb
                            - group
                            - resource
                        permissions:
                          description: All that are missing, if there are several.
                          type: array
                          items:
                            type: object
                            properties:
                              verb:
                                type: string
                                description: The verb.
                              group:
                                type: string
                                description: The API group.
                              resource:
                                type: string
                                description: The resource.
                              namespace:
                                description: The namespace, unless it is needed across the cluster.
                                type: string
                            required:
                              - verb
                              - group
                              - resource
                        summary:
                          description: The cause alone, where the message goes on to give commands or to say what Belay does next.
                          type: string
                      required:
                        - type
                    message:
                      description: The same, for people.
                      type: string
                    nextAt:
                      description: When they are compared again, if any differs.
                      type: string
                      format: date-time
                    retry:
                      description: A hash of the annotation `belay.dev/retry`. A new one brings that forward.
                      type: string
                  required:
                    - policy
                tests:
                  description: The results of the chart's tests, for the stored revisions.
                  type: array
                  items:
                    type: object
                    properties:
                      revision:
                        type: integer
                        description: The revision.
                      passed:
                        type: boolean
                        description: Whether its tests passed.
                    required:
                      - revision
                      - passed
                chart:
                  description: The chart of the newest revision that Belay made, for when its source is down.
                  type: object
                  properties:
                    source:
                      type: string
                      description: A hash of the `spec.chart` that resolved to it.
                    name:
                      type: string
                      description: Its name.
                    version:
                      type: string
                      description: Its version.
                    digest:
                      type: string
                      description: The digest of its content.
                  required:
                    - source
                    - name
                    - version
                    - digest
                inventory:
                  description: Every object that the release may have made. It outlives Helm's storage, and covers failed revisions.
                  type: object
                  properties:
                    revision:
                      description: The newest revision that the list covers, if Helm's storage had one to read.
                      type: integer
                    storedAt:
                      description: When the newest revision that it was read from was stored. A release that is installed anew is younger.
                      type: string
                      format: date-time
                    pending:
                      description: Whether the list has yet to be completed, or objects on it to be pruned.
                      type: boolean
                    pendingObjects:
                      description: "Until a new revision has pruned: how many objects it has. They are listed first."
                      type: integer
                    chartVersion:
                      description: The chart version of the newest revision that Belay made.
                      type: string
                    everDeployed:
                      type: boolean
                      description: Whether any revision has reached `deployed`.
                    objects:
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                          kind:
                            type: string
                            description: Its kind.
                          namespace:
                            description: Its namespace, if its kind has one.
                            type: string
                          name:
                            type: string
                            description: Its name.
                          keep:
                            description: Whether the chart asks to keep it.
                            type: boolean
                          dropped:
                            description: Whether it holds data, and is kept though the newest revision no longer has it.
                            type: boolean
                        required:
                          - apiVersion
                          - kind
                          - name
                      description: The objects.
                    unlisted:
                      description: How many more did not fit the record. Helm's storage lists them.
                      type: integer
                    crds:
                      description: The names of the CRDs that its charts have had in `crds/`.
                      type: array
                      items:
                        type: string
                  required:
                    - everDeployed
                    - objects
                uninstall:
                  description: "`Purging`: if Helm's storage is gone, Belay removed it. `Done`: the objects are gone too."
                  type: string
                  enum:
                    - Purging
                    - Done
              required:
                - release
                - owner
                - phase
              description: Like a Lease, the record is all spec, which backups keep.
          required:
            - spec
          description: Says which object may drive one Helm release. Written only by Belay.
