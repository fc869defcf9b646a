# Gives one task to Paddock's built-in agent. See docs/install.md for what the cluster needs.
apiVersion: batch/v1
kind: Job
metadata:
  name: paddock-agent
spec:
  # A second attempt would start from what the first one left.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile:
          type: Localhost
          # On each node, this is /var/lib/kubelet/seccomp/paddock.json.
          localhostProfile: paddock.json
      containers:
        - name: agent
          # Built from the Dockerfile beside this file.
          image: IMAGE
          command: [paddock, run, --no-ask, --fail-on-block, --timeout, 1h, --, Fix the failing tests]
          workingDir: /home/agent/project
          env:
            - name: PADDOCK_LLM_MODEL
              value: MODEL
            - name: ANTHROPIC_API_KEY
              valueFrom:
                secretKeyRef: { name: anthropic, key: api-key }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: work, subPath: project, mountPath: /home/agent/project }
            # The audit log and the undo journal outlive the pod.
            - { name: work, subPath: state, mountPath: /home/agent/.local/state }
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: paddock-work
