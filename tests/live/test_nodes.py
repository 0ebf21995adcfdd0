"""One node of a real Slurm kills jobs, and the portal finds it."""

import pytest

PEOPLE = ("lab_ana", "lab_ben", "lab_cho")
DIES_ON_C2 = 'test "$SLURMD_NODENAME" != c2'


@pytest.fixture
def killed_job_id(lab, site):
    job_ids = [
        lab.submit(user, "simulate", DIES_ON_C2, "-w", node, "-o", "/dev/null")
        for node in ("c1", "c2")
        for _ in range(4)
        for user in PEOPLE
    ]
    lab.wait_until_ended(*job_ids)
    lab.run("scontrol", "update", "NodeName=c2", "State=DRAIN", "Reason=bad disk")
    try:
        lab.wait_until_recorded()
        site.run("poll")
    finally:
        lab.run("scontrol", "update", "NodeName=c2", "State=RESUME")
    return job_ids[-1]


def test_a_node_that_kills_jobs_is_found_from_the_front_page(site, killed_job_id):
    with site.serving():
        admin = site.browser("root", "--admin")
        assert 'href="/nodes/lab/c2/?period=30d"' in admin.get("/").text
        assert "/nodes/lab/c1/" not in admin.get("/").text

        evidence = admin.get("/nodes/lab/c2/?period=30d").text
        assert "12 of 12 runs failed on c2" in evidence
        assert "bad disk" in evidence

        report = site.browser("lab_cho").get(f"/jobs/lab/{killed_job_id}/").text
        assert "may not be your fault" in report
        assert "lab_ana" not in report
