from datetime import date, datetime, time
from itertools import pairwise
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta
from django.db import migrations


def prices_by_first_day(closed, next_month):
    zone = ZoneInfo(closed.timezone)
    since = datetime.combine(closed.month, time(), zone).timestamp()
    prices: dict[date, float] = {}
    for moment in sorted(closed.prices, key=int):
        day = datetime.fromtimestamp(max(int(moment), since), zone).date()
        if day < next_month:
            prices[day] = closed.prices[moment]
    return prices


def freeze_prices(apps, schema_editor):
    closed_months = apps.get_model("reports", "ClosedMonth").objects.exclude(currency="")
    for closed in closed_months:
        next_month = closed.month + relativedelta(months=1)
        prices = prices_by_first_day(closed, next_month)
        for first_day, after_last_day in pairwise([*prices, next_month]):
            apps.get_model("jobs", "ClosedPrice").objects.create(
                cluster_id=closed.cluster_id,
                first_day=first_day,
                after_last_day=after_last_day,
                per_service_unit=prices[first_day],
                currency=closed.currency,
            )
    # Their runs may have followed a later change of price.
    clusters = apps.get_model("jobs", "Cluster").objects
    clusters.filter(pk__in=closed_months.values("cluster")).update(rollups_are_stale=True)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0016_currency_of_each_price"),
        ("reports", "0009_prepared_histories"),
    ]

    operations = [migrations.RunPython(freeze_prices)]
