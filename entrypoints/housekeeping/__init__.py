"""The background services that every worker with the database runs. None of them runs a job."""

from oncegate.entrypoints.housekeeping import cleanup, deliveries, monitoring, scheduler, startup

SERVICES = (
    startup.BootJobs,
    startup.JobRemarks,
    scheduler.Scheduler,
    scheduler.StepStarter,
    deliveries.DeliverySender,
    monitoring.Monitor,
    monitoring.Heartbeat,
    cleanup.LeaseReaper,
    cleanup.SpoolReader,
    cleanup.RolloutFinisher,
    cleanup.Retention,
    cleanup.OrphanReaper,
)
