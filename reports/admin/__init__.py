"""The admin pages. Importing a module registers its pages."""

from reports.subjects import modules_in

modules_in(__name__)
