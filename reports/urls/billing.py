from django.urls import path

from reports.views import statements

urlpatterns = [
    path("statements/", statements.statements, name="statements"),
    path("statements/<cluster_name>/<month>/", statements.statement, name="statement"),
    path("statements/<cluster_name>/<month>/close/", statements.close, name="close-statement"),
    path(
        "statements/<cluster_name>/<month>/groups/<path:account>/",
        statements.group_statement,
        name="group-statement",
    ),
]
