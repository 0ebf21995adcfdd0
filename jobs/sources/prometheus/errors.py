"""The ways in which Prometheus can fail."""

from jobs.sources.errors import SourceError


class PrometheusError(SourceError):
    fix = "Check the server, and the address given to `hpcportal cluster NAME --prometheus URL`."


class CredentialsError(PrometheusError):
    fix = (
        "Check the files given to --prometheus-token-file, -basic-auth-file, -headers-file "
        "and -ca-file."
    )


class CertificateError(PrometheusError):
    fix = "Give the CA's certificate with `hpcportal cluster NAME --prometheus-ca-file PATH`."


class IncompleteAnswerError(PrometheusError):
    fix = "Check that every store behind the server is up. The runs will be asked for again."


class QueryRefusedError(PrometheusError):
    """The server is up, but this query was too much for it."""

    fix = "Raise the server's limits on the time, the samples or the length of a query."
