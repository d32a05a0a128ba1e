# House rules for a shared server, as /etc/snipe/policy.yaml. Every key is optional.
# They bind those who go through snipe; enforcing them on everyone needs Slurm.
version: 1
max_run: 48h # then the job is stopped and saved, and queues again
warn: 1h # how long before that the chat is told; default a tenth, at most an hour
cards_per_user: 4
priority: # higher goes first; everyone else has 0
  shared-account: -1
  course-ta: 10
between_runs: 2m # cards are held this long for the next run on a named machine, unless someone waits; 0 for never
idle_after: 1h # memory held at under 10 % load for this long is pointed out
