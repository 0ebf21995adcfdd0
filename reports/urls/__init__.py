from reports.subjects import modules_in

urlpatterns = [pattern for module in modules_in(__name__) for pattern in module.urlpatterns]
