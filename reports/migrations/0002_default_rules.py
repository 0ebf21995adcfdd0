from django.db import migrations

from reports.notes.defaults import add_missing_rules


def add_rules(apps, schema_editor):
    add_missing_rules(apps.get_model("reports", "NoteRule"))


class Migration(migrations.Migration):
    dependencies = [("reports", "0001_initial")]
    operations = [migrations.RunPython(add_rules, migrations.RunPython.noop)]
