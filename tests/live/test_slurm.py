"""The portal's figures against those of a real Slurm."""

import csv
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.support.lab import ZONE
from tests.support.services import free_port, program, running, wait_for
from tests.support.site import Site


def runs(site):
    return {run["job_id"]: run for run in site.json("jobs")}


def test_serve_finds_the_local_slurm_and_loses_no_awkward_job(lab, tmp_path):
    names = ["a|b", "line one\nline two", "größe-数据", "1|1|x\n2|2|y"]
    named = [
        lab.submit("lab_dev", name, "true", "--comment", name, "-o", "/dev/null") for name in names
    ]
    held = [lab.submit("lab_dev", "held", "true", "-H", *more) for more in ((), ("-a", "1-50"))]
    lab.run("scancel", *held, user="lab_dev")
    lab.wait_until_ended(*named, *held)
    site = Site(tmp_path)
    site.env["SLURM_CONF"] = str(lab.conf)
    with site.serving():
        found = wait_for(
            lambda: (every := runs(site)) and held[0] in every and every, "the first poll"
        )
        coordinator = site.browser("lab_ben")
        assert [
            coordinator.get(f"/groups/lab/{name}/").status_code for name in ("astro", "bio")
        ] == [200, 404]
    assert [found[job_id]["name"] for job_id in named] == names
    assert [(found[i]["state"], found[i]["start"]) for i in (held[0], f"{held[1]}_[1-50]")] == [
        ("CANCELLED", None)
    ] * 2


def test_every_factor_equals_sprios_and_every_job_is_explained(lab, site):
    def submit(user, *options):
        return lab.submit(f"lab_{user}", "wait", "sleep 500", *options)

    blocker = submit("ana", "-N2", "--ntasks-per-node=10")
    submit("ben", "-q", "onejob")
    array = submit("ben", "-a", "0-19%2")
    wait_for(lambda: len(lab.run("squeue", "-h", "-t", "R").splitlines()) == 4, "four jobs to run")
    expected = {
        submit(
            "ben", "-q", "onejob"
        ): "limit on running jobs (1) for each person of the onejob QOS",
        submit("ana", "-H"): "on hold at its owner's request",
        submit("ana", "-d", f"afterok:{blocker}"): f"waiting for another job (afterok:{blocker})",
        submit("ana", "-b", "now+2days"): "not to start until later",
        submit("dev", "-t", "20:00:00"): "limit on core-hours (10) of the arts account",
        submit("dev", "-t", "3-0"): "longer than its queue allows (2 d)",
        array: "as many tasks at once",
    }
    # Once larger jobs are ahead, Slurm may say only "Priority" and not look at the limit.
    wait_for(
        lambda: "AssocGrp" in lab.run("squeue", "-h", "-o", "%r"),
        "the account's limit to be noticed",
    )
    plain = [
        submit("ana", "-c12", *more)
        for more in ((), ("--nice=500",), ("--nice=1000000",), ("-q", "high"))
    ]
    plain += [submit("ben", "-c12", *more) for more in ((), (), ("-p", "cpu,debug"))]
    lab.run("scontrol", "update", "job", plain[4], "Priority=123456789")
    lab.run("scontrol", "update", "job", plain[5], "SiteFactor=777")
    wait_for(
        lambda: "None" not in lab.run("squeue", "-h", "-t", "PD", "-o", "%r").split(),
        "a reason for every job",
    )

    def sprio():
        return sorted(lab.run("sprio", "-h", "-o", "%i|%r|%Y|%A|%B|%F|%J|%P|%Q|%S|%N|%T").split())

    def poll_within_one_calculation():
        before = sprio()
        site.run("poll")
        return before == sprio() and before

    theirs, ours = wait_for(poll_within_one_calculation, "priorities to hold still"), []
    for job_id in [*expected, *plain]:
        for row in site.json("priority", job_id):
            assert expected.get(job_id, "") in row["explanation"]
            assert "Slurm gives the reason" not in row["explanation"]
            if factors := row["factors"]:
                tres = ",".join(f"{name}={points}" for name, points in factors.pop("tres").items())
                ours.append(
                    "|".join(
                        map(str, [job_id, row["queue"], row["priority"], *factors.values(), tres])
                    )
                )
    assert sorted(ours) == theirs
    assert len(ours) >= 11


def test_an_estimate_equals_the_billing_that_slurm_then_records(lab, site, tmp_path):
    requests = [
        "-c4 --mem-per-cpu=750M -q high",
        "-N2 --ntasks-per-node=3 --mem=5G",
        "-p debug -c3",
        "-c2 --exclusive",
    ]
    requests += [
        "-p gpu --gres=gpu:a100:2 -c3 --mem=6G",
        "-p gpu --gpus=v100:1 --mem-per-gpu=9G",
        "--mem=0",
    ]
    requests += [
        "-p gpu --gpus=a100:1 --mem-per-gpu=9G --exclusive",
        "-p gpu --gpus=v100:2 --ntasks-per-gpu=3",
    ]
    site.run("poll")
    estimates = {}
    for request in requests:
        (script := lab.folder / "jobs/script").write_text(
            f"#!/bin/sh\n#SBATCH -t 60 {request}\nsleep 2\n"
        )
        estimates[lab.run("sbatch", "--parsable", script, user="lab_ana").strip()] = site.json(
            "cost", "--script", script
        )
    lab.wait_until_ended(*estimates)
    site.run("poll")
    found = runs(site)
    for job_id, estimate in estimates.items():
        assert f"billing={estimate['billing']}," in lab.run(
            "sacct", "-nPX", "-o", "AllocTRES", "-j", job_id
        )
        hours = found[job_id]["elapsed_seconds"] / 3600
        assert found[job_id]["service_units"] == pytest.approx(
            estimate["service_units"] * hours, abs=1e-6
        )


def test_nothing_is_lost_while_slurmdbd_is_down(lab, site):
    site.run("poll")
    lab.script("stop", "slurmdbd")
    try:
        job_id = lab.submit("lab_ana", "meanwhile", "sleep 1")
        wait_for(lambda: not lab.run("squeue", "-h"), "the job")
        assert "lab queue: 0 waiting" in site.run("poll", status=1).stdout
        assert "Check that slurmdbd is running" in site.run("doctor", status=1).stdout
    finally:
        lab.script("start", "slurmdbd")
    # Polls go on while slurmdbd catches up, so they may meet the job half recorded.
    wait_for(
        lambda: (
            not site.run("poll", status=None).returncode and runs(site).get(job_id, {}).get("end")
        ),
        "the job",
        180,
    )
    lab.wait_until_recorded()
    site.run("poll")
    undisturbed = Site(site.folder.with_name("calm"))
    undisturbed.run("cluster", "lab", "--slurm-conf", lab.conf, "--timezone", ZONE)
    undisturbed.run("poll")
    for report in (["jobs"], ["usage", "user-by-account"]):
        ours, theirs = (
            [row | {"share": None} for row in each.json(*report)] for each in (site, undisturbed)
        )
        assert sorted(ours, key=str) == sorted(theirs, key=str)


def test_polled_history_agrees_with_sreport(lab, tmp_path):
    lab.script("history", 3, 1500)
    # The history has no node that is down during its own maintenance, which at real sites is the usual case.
    node, start = lab.sql(
        "SELECT SUBSTRING_INDEX(nodelist, ',', 1), time_start FROM hist3_resv_table"
    ).split()
    columns = "time_start, time_end, node_name, cluster_nodes, reason, state, tres"
    lab.sql(
        f"INSERT INTO hist3_event_table ({columns}) VALUES ({start} + 600, "
        f"{start} + 4200, '{node}', '', 'x', 1, '1=32,2=64000')"
    )
    # When a job was suspended is the one thing that sacct cannot tell.
    lab.sql("DELETE FROM hist3_suspend_table; UPDATE hist3_job_table SET time_suspended = 0")
    lab.run("sacctmgr", "-i", "rollup", "2025-09-01", "2026-01-01")
    site = Site(tmp_path)
    others = [
        word
        for source in ("partitions", "queue", "fairshare", "diagnosis")
        for word in ("--off", source)
    ]
    site.run(
        "cluster",
        "hist3",
        "--slurm-conf",
        lab.conf,
        "--slurm-cluster",
        "hist3",
        "--timezone",
        ZONE,
        *others,
    )
    site.run("poll", "--since", "2025-09-01")
    reports = {
        "account-by-user": "AccountUtilizationByUser",
        "user-by-account": "UserUtilizationByAccount",
    }
    reports |= {
        "wckey-by-user": "WCKeyUtilizationByUser",
        "user-by-wckey": "UserUtilizationByWCKey",
    }
    for start, end in (
        ("2025-10-01", "2025-11-01"),
        ("2025-10-27T05:00:00", "2025-11-06T14:00:00"),
    ):

        def both(ours, theirs, *more, start=start, end=end):
            # sreport refuses to give the utilization of nodes.
            tres = "cpu,gres/gpu,billing,mem" + ",node" * (ours != "utilization")
            text = lab.run(
                *f"sreport -M hist3 -P -t seconds -T {tres} cluster {theirs} start={start} end={end}".split(),
                *more,
            )
            our_rows = site.json("usage", ours, "--start", start, "--end", end, "--tres", tres)
            return our_rows, list(csv.DictReader(text.splitlines()[4:], delimiter="|"))

        for name, theirs in reports.items():
            key, got, wanted = "WCKey" if "wckey" in name else "Account", Counter(), Counter()
            our_rows, their_rows = both(name, theirs)
            for row in our_rows:
                got[row[key.lower()], row["user"], row["tres"]] += row["seconds"]
            for row in their_rows:
                wanted[row[key], row["Login"] or None, row["TRES Name"]] += int(row["Used"])
            assert (+got, len(got) > 50) == (+wanted, True), name
        our_rows, their_rows = both(
            "utilization", "Utilization", "format=TresName,Allocated,Down,PlannedDown,Idle,Reported"
        )
        ours = {
            row["tres"]: [
                row[part] for part in ("allocated", "down", "planned_down", "idle", "reported")
            ]
            for row in our_rows
        }
        assert ours == {row.pop("TRES Name"): list(map(int, row.values())) for row in their_rows}


def test_polling_over_ssh(lab, tmp_path):
    port = free_port()
    for name in ("host", "client"):
        subprocess.run(
            [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name],
            check=True,
        )
    settings = f"HostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/client.pub\nStrictModes no\nPidFile none\nUsePAM yes\n"
    (tmp_path / "sshd").write_text(f"ListenAddress 127.0.0.1:{port}\n{settings}")
    (tmp_path / "config").write_text(
        f"Host head\nHostName 127.0.0.1\nPort {port}\nIdentityFile {tmp_path}/client\nUserKnownHostsFile "
        f"{tmp_path}/known\nStrictHostKeyChecking accept-new\nLogLevel ERROR\n"
    )
    # The real ssh, with its settings kept out of the home directory.
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {program("ssh")} -F {tmp_path}/config "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    Path("/run/sshd").mkdir(exist_ok=True)
    lab.wait_until_ended(job_id := lab.submit("lab_ana", "it's $HOME", "true"))
    site = Site(tmp_path / "data")
    site.env["PATH"] = str(tmp_path)
    site.run("cluster", "far", "--ssh", "head", "--slurm-conf", lab.conf)
    with running(program("sshd"), "-D", "-f", tmp_path / "sshd", port=port):
        site.run("poll")
    assert runs(site)[job_id]["name"] == "it's $HOME"
    assert "Check that the host is up" in site.run("doctor", status=1).stdout


def test_a_full_disk(lab, tmp_path):
    lab.wait_until_ended(lab.submit("lab_ana", "one", "true"))
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    try:
        site, calm = Site(disk), Site(tmp_path / "calm")
        for each in (site, calm):
            each.run(
                "cluster",
                "lab",
                "--slurm-conf",
                lab.conf,
                "--interval",
                "jobs=1",
                "--off",
                "jobs",
                "--off",
                "backfill",
                "--off",
                "recheck",
            )
        with site.serving(stderr=subprocess.DEVNULL):
            client = site.browser("admin", "--admin")
            wait_for(
                lambda: (
                    "Clock" in client.get("/status/").text
                    or "Time zone" in client.get("/status/").text
                ),
                "the first polls",
            )
            site.python(
                "from django.db import connection; connection.cursor().execute('PRAGMA wal_checkpoint(TRUNCATE)')"
            )
            subprocess.run(
                ["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True
            )
            assert "full" in site.run("cluster", "lab", "--on", "jobs", status=1).stderr
            assert [client.get(url).status_code for url in ("/jobs/", "/usage/", "/status/")] == [
                200
            ] * 3
            (disk / "filler").unlink()
            for each in (site, calm):
                each.run("cluster", "lab", "--on", "jobs")
            calm.run("poll")
            wait_for(lambda: runs(site) == runs(calm), "the poll loop to catch up")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
