from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0005_queue_defaults_and_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="outside_email",
            field=models.EmailField(
                blank=True,
                editable=False,
                help_text="What OpenID Connect or LDAP last gave. The address above wins.",
                max_length=254,
                verbose_name="address from sign-in",
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="reactivated_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
    ]
