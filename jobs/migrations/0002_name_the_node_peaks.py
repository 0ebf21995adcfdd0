from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    operations = [
        migrations.RenameField("job", "accounted_node_memory_bytes", "accounted_node_peak_bytes"),
        migrations.RenameField("job", "node_memory_bytes", "node_peak_bytes"),
    ]
