# Written by `npm run generate` from libs/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifications.belay.dev
spec:
  group: belay.dev
  scope: Namespaced
  names:
    kind: Notification
    listKind: NotificationList
    plural: notifications
    singular: notification
    categories:
      - belay
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Format
          type: string
          jsonPath: .spec.format
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Last delivery
          type: date
          jsonPath: .status.lastDelivery.time
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                format:
                  type: string
                  enum:
                    - Slack
                    - Teams
                    - Alertmanager
                    - CloudEvents
                  description: What the receiver takes.
                secretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: Its name.
                  required:
                    - name
                  description: A Secret of this namespace, with the keys `address` and, for a bearer token, `token`.
                events:
                  description: The types of event to deliver. By default the warnings. The end of a problem comes with its start.
                  minItems: 1
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    enum:
                      - ownership.granted
                      - ownership.conflicted
                      - ownership.released
                      - release.deployed
                      - release.failed
                      - release.repaired
                      - release.held
                      - release.drifted
                      - release.degraded
                      - release.recovered
                      - release.uninstalled
                      - release.orphaned
                      - metadata.restored
                      - rollout.held
                      - rollout.halted
                      - rollout.finished
                selector:
                  description: The labels of the objects to hear of. By default all.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be there.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                      maxProperties: 32
                      x-kubernetes-validations:
                        - rule: self.all(key,
                            key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$'))
                          message: each key must be the key of a label
                    matchExpressions:
                      description: Requirements that must all hold.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$
                            description: The key of the label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to `values`.
                          values:
                            description: For `In` and `NotIn`.
                            maxItems: 1000
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                allNamespaces:
                  default: false
                  description: Whether to hear of every namespace, and of CatalogEntries. Only for a trusted namespace.
                  type: boolean
              required:
                - format
                - secretRef
              description: What to deliver, and where.
            status:
              description: What has been delivered, and what waits.
              default: {}
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation that this status is about.
                  type: integer
                lastDelivery:
                  description: The last request to the receiver.
                  type: object
                  properties:
                    time:
                      type: string
                      format: date-time
                      description: When.
                    result:
                      type: string
                      enum:
                        - Delivered
                        - Failed
                      description: Whether the receiver took it.
                    type:
                      type: string
                      description: The type of event.
                    isEnd:
                      type: boolean
                      description: Whether it told of the end of that problem.
                    object:
                      type: object
                      properties:
                        kind:
                          type: string
                          description: Its kind.
                        namespace:
                          description: Its namespace, if its kind has one.
                          type: string
                        name:
                          type: string
                          description: Its name.
                        uid:
                          type: string
                          description: Its UID.
                      required:
                        - kind
                        - name
                        - uid
                      description: What it was about.
                    error:
                      description: Why it failed. It never quotes the address or the receiver's answer.
                      type: string
                  required:
                    - time
                    - result
                    - type
                    - isEnd
                    - object
                retry:
                  description: "After a failed delivery: the next try."
                  type: object
                  properties:
                    at:
                      type: string
                      format: date-time
                      description: No request is sent before this time.
                    failures:
                      type: integer
                      description: Failed deliveries in a row.
                    secretVersion:
                      type: string
                      description: The resourceVersion of the Secret. Another one ends the wait.
                  required:
                    - at
                    - failures
                    - secretVersion
                dropped:
                  description: How many messages were left out as too old or too many.
                  type: integer
                sender:
                  description: The replica that is sending. No other sends while it lives.
                  type: string
                tracking:
                  description: The problems that are followed and the messages that wait. Its form may change.
                  type: object
                  properties:
                    generation:
                      type: integer
                      description: The generation of the Notification that this is about.
                    since:
                      type: string
                      format: date-time
                      description: Events up to this time are not delivered.
                    problems:
                      type: array
                      items:
                        type: object
                        properties:
                          id:
                            type: string
                            description: Stays the same if the message is sent again.
                          type:
                            type: string
                            description: The type of event.
                          time:
                            type: string
                            format: date-time
                            description: When it happened.
                          object:
                            type: object
                            properties:
                              kind:
                                type: string
                                description: Its kind.
                              namespace:
                                description: Its namespace, if its kind has one.
                                type: string
                              name:
                                type: string
                                description: Its name.
                              uid:
                                type: string
                                description: Its UID.
                            required:
                              - kind
                              - name
                              - uid
                            description: What it is about.
                          release:
                            description: The Helm release.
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
                          revision:
                            description: Its revision.
                            type: integer
                          reason:
                            type: string
                            description: The cause, in one word.
                          message:
                            type: string
                            description: The cause, for people.
                          refusedAt:
                            description: When the receiver last refused this message, which then goes last.
                            type: string
                            format: date-time
                          cause:
                            description: The type of its cause.
                            type: string
                          isDue:
                            type: boolean
                            description: Whether its message is still to be sent.
                          isTold:
                            type: boolean
                            description: Whether the receiver knows of it. If neither is set, it is followed in silence.
                          reported:
                            description: Tells another failure from a retry. It is absent until the object's status shows the problem.
                            type: object
                            properties:
                              generation:
                                type: integer
                                description: The object's generation at the last message.
                              digest:
                                type: string
                                description: A hash of the text of that message.
                              reasons:
                                type: array
                                items:
                                  type: string
                                description: The reasons of all its messages.
                            required:
                              - generation
                              - digest
                              - reasons
                          end:
                            description: Its end, while the message about that waits.
                            type: object
                            properties:
                              time:
                                type: string
                                format: date-time
                                description: When.
                              isRecovery:
                                type: boolean
                                description: Whether the object is well. Otherwise it is gone, or has another problem.
                              reason:
                                type: string
                                description: How it ended, in one word.
                              message:
                                type: string
                                description: How it ended, for people.
                            required:
                              - time
                              - isRecovery
                              - reason
                              - message
                        required:
                          - id
                          - type
                          - time
                          - object
                          - reason
                          - message
                          - isDue
                          - isTold
                      description: The problems that last, or whose end is still to be sent.
                    events:
                      type: array
                      items:
                        type: object
                        properties:
                          id:
                            type: string
                            description: Stays the same if the message is sent again.
                          type:
                            type: string
                            description: The type of event.
                          time:
                            type: string
                            format: date-time
                            description: When it happened.
                          object:
                            type: object
                            properties:
                              kind:
                                type: string
                                description: Its kind.
                              namespace:
                                description: Its namespace, if its kind has one.
                                type: string
                              name:
                                type: string
                                description: Its name.
                              uid:
                                type: string
                                description: Its UID.
                            required:
                              - kind
                              - name
                              - uid
                            description: What it is about.
                          release:
                            description: The Helm release.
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
                          revision:
                            description: Its revision.
                            type: integer
                          reason:
                            type: string
                            description: The cause, in one word.
                          message:
                            type: string
                            description: The cause, for people.
                          refusedAt:
                            description: When the receiver last refused this message, which then goes last.
                            type: string
                            format: date-time
                        required:
                          - id
                          - type
                          - time
                          - object
                          - reason
                          - message
                      description: The other events that are still to be sent.
                    seen:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: A hash of what the events are about.
                          until:
                            type: string
                            format: date-time
                            description: Such events are repeats up to this time.
                        required:
                          - key
                          - until
                      description: What has been dealt with lately.
                    isFull:
                      description: Whether problems are left out for want of room.
                      type: boolean
                  required:
                    - generation
                    - since
                    - problems
                    - events
                    - seen
                conditions:
                  default: []
                  description: As kstatus reads them.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "`Ready`, `Reconciling`, `Stalled` or, on a Release, `Healthy`. `Reconciling` and `Stalled` are present
                          only while they are true."
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause and the next step, for people.
                      observedGeneration:
                        description: The generation that the condition is about.
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When `status` last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
          required:
            - spec
          description: Delivers Belay's events to Slack, Teams, Alertmanager or a receiver of CloudEvents.
