from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hpcportal", "0001_initial"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="apitoken",
            options={"verbose_name": "API token"},
        ),
        migrations.AddField(
            model_name="apitoken",
            name="expires",
            field=models.DateTimeField(blank=True, help_text="Blank: never.", null=True),
        ),
        migrations.AddField(
            model_name="apitoken",
            name="last_used",
            field=models.DateTimeField(editable=False, null=True),
        ),
    ]
