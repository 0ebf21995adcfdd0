from jobs.models.accounts import Account, Association, Coordinator, Share
from jobs.models.cluster import Cluster
from jobs.models.energy import CarbonFactor
from jobs.models.gpus import GpuModel
from jobs.models.job import Job, JobSeries, ParallelTask, PrometheusStatus
from jobs.models.job_filters import JobQuerySet
from jobs.models.open_jobs import OpenPbsJob
from jobs.models.pending import PendingJob
from jobs.models.people import ClusterLogin, Lead, User
from jobs.models.pipelines import PipelineStep
from jobs.models.poll import Poll
from jobs.models.programs import Program
from jobs.models.queues import Qos, Queue
from jobs.models.rates import Price, Rate, Repricing
from jobs.models.revisions import Revision
from jobs.models.rollups import DailyOutcomes, DailyQueueUsage, DailyRuns, DailyUsage, MonthlyUsage
from jobs.models.usage import CapacityEvent, HourlyLoad, Rebuild
from jobs.models.withheld import DiscardedRecord, ForgottenLogin

__all__ = [
    "Account",
    "Association",
    "CapacityEvent",
    "CarbonFactor",
    "Cluster",
    "ClusterLogin",
    "Coordinator",
    "DailyOutcomes",
    "DailyQueueUsage",
    "DailyRuns",
    "DailyUsage",
    "DiscardedRecord",
    "ForgottenLogin",
    "GpuModel",
    "HourlyLoad",
    "Job",
    "JobQuerySet",
    "JobSeries",
    "Lead",
    "MonthlyUsage",
    "OpenPbsJob",
    "ParallelTask",
    "PendingJob",
    "PipelineStep",
    "Poll",
    "Price",
    "Program",
    "PrometheusStatus",
    "Qos",
    "Queue",
    "Rate",
    "Rebuild",
    "Repricing",
    "Revision",
    "Share",
    "User",
]
