"""Django's stock admin, with seeded users.

usage: admin_site.py serve DATABASE   seeds a new database, prints the site's origin, and serves it on loopback
       admin_site.py users DATABASE   prints the users as JSON
"""
import json
import random
import sys
from itertools import product

import django
from django.conf import settings

command, database = sys.argv[1:]
settings.configure(
    DEBUG=True,  # serves the admin's scripts and styles
    SECRET_KEY="only for a throwaway site",
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[{
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": [
            "django.template.context_processors.request",
            "django.contrib.auth.context_processors.auth",
            "django.contrib.messages.context_processors.messages",
        ]},
    }],
    LOGGING={"version": 1, "disable_existing_loggers": False, "loggers": {"django": {"level": "ERROR"}, "django.server": {"level": "ERROR"}}},
)
django.setup()

# These need the settings.
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]

FIRST_NAMES = "Ada Bruno Chen Dara Elif Femi Greta Hugo Ines Jonas Kavya Liam Mei Noor Omar Priya Rosa Sven Tomas Yuki".split()
LAST_NAMES = "Abara Berg Costa Dubois Evans Fischer Garcia Haddad Ito Jensen Kim Lopez Moreau Novak Okafor Park Quinn Rossi Singh Tan".split()
OUTSIDE = ["agency.example", "freelance.example", "partner.example", "vendor.example"]
# (how many, staff, active, address outside example.com)
KINDS = [(10, True, True, True), (219, True, True, False), (6, True, False, True), (14, True, False, False),
         (40, False, True, True), (111, False, True, False)]


def seed() -> None:
    call_command("migrate", verbosity=0)
    chance = random.Random(1)
    *teams, _ = [Group.objects.create(name=name) for name in ("Editors", "Finance", "Support", "External")]
    User.objects.create_superuser("admin", "admin@example.com", "ferry-lantern-42")
    kinds = [kind for count, *kind in KINDS for _ in range(count)]
    chance.shuffle(kinds)
    for (first, last), (staff, active, outside) in zip(product(FIRST_NAMES, LAST_NAMES), kinds):
        name = f"{first}.{last}".lower()
        email = f"{name}@{chance.choice(OUTSIDE) if outside else 'example.com'}"
        user = User.objects.create_user(name, email, first_name=first, last_name=last, is_staff=staff, is_active=active)
        user.groups.add(chance.choice(teams))


def users() -> list[dict]:
    fields = ("username", "email", "first_name", "last_name", "is_staff", "is_active", "is_superuser")
    return [
        {field: getattr(user, field) for field in fields}
        | {"groups": sorted(group.name for group in user.groups.all()), "permissions": user.user_permissions.count()}
        for user in User.objects.order_by("username")
    ]


if command == "serve":
    seed()
    run("127.0.0.1", 0, StaticFilesHandler(get_wsgi_application()), threading=True,
        on_bind=lambda port: print(f"http://127.0.0.1:{port}", flush=True))
else:
    print(json.dumps(users()))
