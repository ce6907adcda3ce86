# Merges the shards of shards.yaml and prints the report. Start it once that Job is complete.
apiVersion: batch/v1
kind: Job
metadata:
  name: dreamcheck-merge
spec:
  backoffLimit: 0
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
        - name: merge
          image: ${DREAMCHECK_IMAGE}
          workingDir: /data
          command: [sh, -c]
          args:
            - exec dreamcheck report reports/shards/*
          resources:
            requests: { cpu: "1", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: dreamcheck }
