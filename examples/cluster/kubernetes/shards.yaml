# Runs /data/my-suite as four shards. dreamcheck's docs/clusters.md lists what to set up first.
apiVersion: batch/v1
kind: Job
metadata:
  name: dreamcheck-shards
spec:
  completionMode: Indexed
  completions: 4 # SHARDS, below, must be the same
  parallelism: 4
  backoffLimitPerIndex: 3 # a new pod resumes its shard, under the same budget
  podReplacementPolicy: Failed # the old pod holds the shard's lock until it has ended
  podFailurePolicy:
    rules:
      - action: Ignore # eviction is no fault of the shard
        onPodConditions: [{ type: DisruptionTarget }]
      - action: FailIndex # bad input is as bad the next time
        onExitCodes: { operator: In, values: [2] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: shard
          image: ${DREAMCHECK_IMAGE}
          workingDir: /data
          command: [sh, -c]
          # Kubernetes counts from 0 and dreamcheck from 1. Each shard has its own budget, so the four can spend $20.
          args:
            - |
              K=$((JOB_COMPLETION_INDEX + 1))
              exec dreamcheck run my-suite --shard "$K/$SHARDS" --rounds 20 --budget 5 --out "reports/shards/$K"
          env:
            - { name: SHARDS, value: "4" }
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: dreamcheck, key: ANTHROPIC_API_KEY }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: dreamcheck }
